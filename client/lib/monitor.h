/* Keeps the phase in this process's start file current, so that the next start can distinguish a
 * crash or a hang from a kill, a late crash or a handled signal. docs/lifecycle.md. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "starts.h"

enum {
    /* Android's 5 s input timeout plus the loader's 3 s confirmation delay. It must stay below the
     * 10 s after which Android kills a process that has not published its content providers. */
    HANG_TIMEOUT_MS = 8000,
    CRASH_WINDOW_MS = 30000,
};

struct monitor {
    int start_file;             /* -1 if the run records nothing */
    atomic_int phase;           /* an enum start_phase below PHASE_SIGNALLED */
    atomic_int fatal_signal;    /* the signal that the process has not yet survived, or 0 */
    atomic_bool is_unproven;    /* the attempted patch is unproven, so every crash counts */
    atomic_llong window_end;    /* monotonic ms; applies in PHASE_CONFIRMED, unless is_unproven */
    atomic_llong hang_deadline; /* monotonic ms, or NO_DEADLINE */

    int wakeup_fd; /* an eventfd; -1 while there is no thread */
    pid_t thread_pid;
    pthread_t thread;
    atomic_bool stopping;
};

/* Whether the outcome of the start can no longer change. */
bool monitor_is_settled(struct monitor *monitor);
/* Stores `phase`, unless the start is settled. The first PHASE_CONFIRMED opens the crash window. */
void monitor_set_phase(struct monitor *monitor, enum start_phase phase);

/* Makes crashes count for the next CRASH_WINDOW_MS. */
void monitor_open_crash_window(struct monitor *monitor);
/* Whether a crash at this time is a failed start. Async-signal-safe. */
bool monitor_is_in_crash_window(struct monitor *monitor);

/* Stores signal `number` as the cause of death, or clears it if `number` is 0. The thread clears it
 * too once the process has survived it, as after a siglongjmp. Async-signal-safe. */
void monitor_set_fatal_signal(struct monitor *monitor, int number);

/* Starts the thread unless it runs. Returns false if it cannot be created. */
bool monitor_start_thread(struct monitor *monitor);
/* Makes the thread store PHASE_HUNG if the start is still unconfirmed after HANG_TIMEOUT_MS. */
bool monitor_detect_hang(struct monitor *monitor);

/* Stops the thread, records an orderly end and closes the start file. */
void monitor_close(struct monitor *monitor);
