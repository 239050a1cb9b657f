/* Runs fdatasync on a background thread, so that disk writes overlap decoding. The file still needs
 * its final sync, which then has little left to write. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

/* Initialize it with {}. */
struct early_sync {
    pthread_t thread;
    bool is_started;
    atomic_uint request_count; /* not yet covered by a completed fdatasync */
    int fd;
    int os_error;
};

/* Requests a sync. All requests made during an fdatasync are coalesced into one further call. */
void early_sync_start(struct early_sync *sync, int fd);
/* Joins the thread. Returns the errno of a failed sync, or 0. The caller must report it: the kernel
 * reports a write error only once, so the final sync would succeed. */
int early_sync_wait(struct early_sync *sync);
