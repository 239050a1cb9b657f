#include "monitor.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/deadline.h"

/* Survival is measured in ticks, because a crash dumper suspends this thread for seconds. */
enum { TICK_MS = 100, SURVIVAL_TICKS = 20 };

bool monitor_is_settled(struct monitor *monitor)
{
    int phase = monitor->phase;
    return phase == PHASE_SETTLED || phase == PHASE_FAILED;
}

static uint8_t encode_phase(struct monitor *monitor)
{
    int number = monitor->fatal_signal;
    return (uint8_t)(number && !monitor_is_settled(monitor) ? PHASE_SIGNALLED + number
                                                            : monitor->phase);
}

/* A signal handler cannot lock, so each writer repeats until it has written the current value. */
static void write_phase(struct monitor *monitor)
{
    uint8_t written;
    do {
        written = encode_phase(monitor);
        start_set_phase(monitor->start_file, written);
    } while (written != encode_phase(monitor));
}

static void wake_thread(const struct monitor *monitor)
{
    const uint64_t increment = 1;
    if (monitor->wakeup_fd >= 0)
        (void)!write(monitor->wakeup_fd, &increment, sizeof increment);
}

void monitor_set_phase(struct monitor *monitor, enum start_phase phase)
{
    if (monitor_is_settled(monitor))
        return;
    if (phase == PHASE_CONFIRMED && monitor->phase != PHASE_CONFIRMED)
        monitor_open_crash_window(monitor);
    monitor->phase = (int)phase;
    write_phase(monitor);
}

void monitor_open_crash_window(struct monitor *monitor)
{
    monitor->window_end = deadline_create(CRASH_WINDOW_MS);
}

bool monitor_is_in_crash_window(struct monitor *monitor)
{
    return monitor->is_unproven || monitor->phase != PHASE_CONFIRMED ||
           deadline_get_remaining(monitor->window_end);
}

void monitor_set_fatal_signal(struct monitor *monitor, int number)
{
    if (atomic_exchange(&monitor->fatal_signal, number) != number)
        write_phase(monitor);
    if (number)
        wake_thread(monitor);
}

static void record_hang(struct monitor *monitor)
{
    int phase = monitor->phase;
    monitor->hang_deadline = NO_DEADLINE;
    if ((phase == PHASE_STARTING || phase == PHASE_OVERLAPPING) &&
        atomic_compare_exchange_strong(&monitor->phase, &phase, PHASE_HUNG))
        write_phase(monitor);
}

static void *run_thread(void *argument)
{
    struct monitor *monitor = argument;
    struct pollfd wakeup = {.fd = monitor->wakeup_fd, .events = POLLIN};
    for (int tick_count = 0; !monitor->stopping;) {
        int timeout_ms =
            monitor->fatal_signal ? TICK_MS : deadline_get_remaining(monitor->hang_deadline);
        uint64_t event_count;
        if (poll(&wakeup, 1, timeout_ms) > 0) {
            /* The app has closed a descriptor that it does not own. */
            if (read(wakeup.fd, &event_count, sizeof event_count) != sizeof event_count)
                break;
            tick_count = 0;
        } else if (monitor->fatal_signal && ++tick_count >= SURVIVAL_TICKS) {
            monitor_set_fatal_signal(monitor, 0);
        }
        if (!deadline_get_remaining(monitor->hang_deadline))
            record_hang(monitor);
    }
    return NULL;
}

bool monitor_start_thread(struct monitor *monitor)
{
    if (monitor->wakeup_fd >= 0)
        return true;
    monitor->wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (monitor->wakeup_fd < 0)
        return false;
    monitor->thread_pid = getpid();
    /* The thread inherits this mask, and so receives none of the app's signals. */
    sigset_t all_signals, previous_mask;
    sigfillset(&all_signals);
    pthread_sigmask(SIG_SETMASK, &all_signals, &previous_mask);
    if (pthread_create(&monitor->thread, NULL, run_thread, monitor))
        file_close(&monitor->wakeup_fd);
    pthread_sigmask(SIG_SETMASK, &previous_mask, NULL);
    return monitor->wakeup_fd >= 0;
}

bool monitor_detect_hang(struct monitor *monitor)
{
    monitor->hang_deadline = deadline_create(HANG_TIMEOUT_MS);
    wake_thread(monitor);
    return monitor_start_thread(monitor);
}

void monitor_close(struct monitor *monitor)
{
    /* A forked child has the descriptor but not the thread. */
    if (monitor->wakeup_fd >= 0 && monitor->thread_pid == getpid()) {
        monitor->stopping = true;
        wake_thread(monitor);
        pthread_join(monitor->thread, NULL);
    }
    file_close(&monitor->wakeup_fd);
    if (monitor->start_file < 0)
        return;
    monitor->fatal_signal = 0;
    monitor_set_phase(monitor, monitor->phase == PHASE_CONFIRMED ? PHASE_CONFIRMED : PHASE_SETTLED);
    file_close(&monitor->start_file);
}
