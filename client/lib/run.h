/* The state of one process's run, which start.c creates and run.c uses. */
#pragma once

#include <pthread.h>

#include "monitor.h"
#include "session.h"

struct patchd_run {
    char *package;
    char *socket;
    int timeout_ms;

    int tinker;     /* the tinker/ directory */
    int starts;     /* STARTS_DIRECTORY; its flock guards the health file and the start files */
    int patch_lock; /* from stage_lock_patch, or -1 */

    pthread_mutex_t mutex;  /* flock does not exclude other threads of this process */
    struct attempt attempt; /* names `patch`, or a patch whose instant part was applied later */
    struct monitor monitor;
    uint32_t unblock_generation; /* of `patch` */
    /* Only the instant part of the attempt's patch runs, so its failures count but not its loads
     * or confirmations. */
    bool is_partial;

    struct patchd_patch patch; /* number 0 if there is none */
    struct patchd_file *files;
    struct buffer strings; /* storage for the strings of `patch` and `files` */
    struct error note;
};

/* Locks and reads the health file, and adds the outcomes of the processes that have ended. */
NODISCARD bool run_lock_health(struct patchd_run *run, struct health *health,
                               struct siblings *siblings, int64_t deadline, struct error *error);
/* Writes the health file and unlocks it. */
NODISCARD bool run_unlock_health(struct patchd_run *run, const struct health *health,
                                 struct error *error);

/* Sends the record on disk and `health` to the daemon. `staging_error` may be NULL. */
void run_send_report(const struct patchd_run *run, struct ipc_connection *connection,
                     struct health *health, const struct error *staging_error, int64_t deadline);
