#include "rebuild/early_sync.h"

#include <errno.h>
#include <unistd.h>

static void *run_sync_thread(void *argument)
{
    struct early_sync *sync = argument;
    for (unsigned served = 1; served;
         served = atomic_fetch_sub(&sync->request_count, served) - served)
        if (fdatasync(sync->fd))
            sync->os_error = errno;
    return nullptr;
}

void early_sync_start(struct early_sync *sync, int fd)
{
    if (sync->request_count++)
        return;
    early_sync_wait(sync);
    sync->fd = fd;
    sync->is_started = !pthread_create(&sync->thread, nullptr, run_sync_thread, sync);
}

int early_sync_wait(struct early_sync *sync)
{
    if (sync->is_started)
        pthread_join(sync->thread, nullptr);
    sync->is_started = false;
    return sync->os_error;
}
