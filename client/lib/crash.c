#include "crash.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

static const int fatal_signals[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};

static struct sigaction previous_actions[COUNT_OF(fatal_signals)];
static struct monitor *_Atomic watched_monitor;
static atomic_int watched_pid;
static atomic_int monitor_user_count;

enum signal_stage { SIGNAL_RECEIVED, SIGNAL_FATAL, SIGNAL_HANDLED };

/* Returns whether it changed the start file. SIGNAL_RECEIVED does so only in the crash window. */
static bool record_signal(int number, enum signal_stage stage)
{
    /* A forked child shares the start file, but its crash does not belong to this start. */
    if (watched_pid != getpid())
        return false;
    int saved_errno = errno;
    monitor_user_count++;
    struct monitor *monitor = watched_monitor;
    bool recorded = monitor && (stage != SIGNAL_RECEIVED || monitor_is_in_crash_window(monitor));
    if (recorded)
        monitor_set_fatal_signal(monitor, stage == SIGNAL_HANDLED ? 0 : number);
    monitor_user_count--;
    errno = saved_errno;
    return recorded;
}

static void call_handler(struct sigaction *action, int number, siginfo_t *info, void *context)
{
    const struct sigaction next = *action;
    /* The kernel does not let a process ignore a fault, which has a positive si_code. */
    if (next.sa_handler == SIG_DFL || (next.sa_handler == SIG_IGN && info->si_code > 0)) {
        signal(number, SIG_DFL);
        raise(number);
        return;
    }
    if (next.sa_handler == SIG_IGN)
        return;
    if ((unsigned)next.sa_flags & (unsigned)SA_RESETHAND)
        action->sa_handler = SIG_DFL;
    if (next.sa_flags & SA_SIGINFO)
        next.sa_sigaction(number, info, context);
    else
        next.sa_handler(number);
}

/* Whether the process may die once the handler returns. A crash reporter sends the signal again,
 * or replaces the `installed` action and lets the fault recur. abort() continues after any handler.
 */
static bool is_terminating(int number, const siginfo_t *info, const struct sigaction *installed)
{
    sigset_t pending;
    struct sigaction current;
    return (number == SIGABRT && info->si_pid == getpid()) || sigpending(&pending) ||
           sigismember(&pending, number) || sigaction(number, NULL, &current) ||
           current.sa_handler != installed->sa_handler;
}

static void handle_fatal_signal(int number, siginfo_t *info, void *context)
{
    size_t index = 0;
    while (fatal_signals[index] != number)
        index++;
    struct sigaction installed;
    sigaction(number, NULL, &installed);
    /* Before the call, because the previous handler may never return. */
    bool recorded = record_signal(number, SIGNAL_RECEIVED);
    call_handler(&previous_actions[index], number, info, context);
    if (recorded)
        record_signal(number,
                      is_terminating(number, info, &installed) ? SIGNAL_FATAL : SIGNAL_HANDLED);
}

void crash_install_handlers(struct monitor *monitor)
{
    /* Without the thread, only a report or patchd_close shows that a siglongjmp recovered. */
    monitor_start_thread(monitor);
    watched_monitor = monitor;
    if (atomic_exchange(&watched_pid, getpid()))
        return;
    struct sigaction action = {.sa_sigaction = handle_fatal_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i], &action, &previous_actions[i]);
}

void crash_detach_monitor(struct monitor *monitor)
{
    atomic_compare_exchange_strong(&watched_monitor, &monitor, NULL);
    while (monitor_user_count && watched_pid == getpid())
        poll(NULL, 0, 1);
}
