#include "cli/device/interrupt.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/span.h"

static atomic_int defer_count;
static atomic_int pending_signal;

static void deliver_pending_signal()
{
    if (pending_signal && !defer_count) {
        sigaction(pending_signal, &(struct sigaction){.sa_handler = SIG_DFL}, nullptr);
        kill(getpid(), pending_signal);
    }
}

static void handle_signal(int signal_number)
{
    pending_signal = signal_number;
    deliver_pending_signal();
}

static void install_handlers()
{
    static const int signals[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};
    const struct sigaction action = {.sa_handler = handle_signal, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction previous;
        if (sigaction(signals[i], nullptr, &previous) == 0 && previous.sa_handler != SIG_IGN)
            sigaction(signals[i], &action, nullptr);
    }
}

void interrupt_defer()
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handlers);
    defer_count++;
    if (!pending_signal)
        return;
    interrupt_resume();
    for (;;)
        pause();
}

void interrupt_resume()
{
    defer_count--;
    deliver_pending_signal();
}
