/* SQLite's write-ahead log. A commit only appends to it. Syncs and checkpoints block on the disk,
 * so they run on the store's thread, mostly without the write lock. */
#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "store/database.h"

constexpr int MAX_WAL_SIZE = 128 << 20;
constexpr int RESERVED_SPACE = 3 * WAL_STEP_SIZE;

static void copy_to_database(struct store *store, int mode)
{
    if (!store->failure.code)
        db_record_result(store,
                         sqlite3_wal_checkpoint_v2(store->db, nullptr, mode, nullptr, nullptr));
}

bool wal_checkpoint(struct store *store, struct error *error)
{
    copy_to_database(store, SQLITE_CHECKPOINT_PASSIVE);
    /* Copy the pages that the loop added meanwhile. The next write restarts the log, which syncs
     * its header and truncates it, so do that write here and not on the loop. */
    db_lock_writes(store);
    copy_to_database(store, SQLITE_CHECKPOINT_RESTART);
    db_begin(store);
    db_set_version(store, db_query_number(store, "PRAGMA user_version", nullptr));
    if (!db_commit(store, error))
        return false;
    store->has_failed_sync = false;
    store->wal_steps = 0;
    return true;
}

static int open_wal(const struct store *store)
{
    return openat(store->directory, DATABASE_FILE "-wal", O_WRONLY | O_CLOEXEC);
}

/* Overlaps disk writes with the upload, which shortens the final sync. */
static void start_writeback(const struct store *store)
{
    CLEANUP(file_close) int wal = open_wal(store);
    sync_file_range(wal, 0, 0, SYNC_FILE_RANGE_WRITE);
}

uint64_t store_get_free_space(const struct store *store)
{
    struct statvfs disk;
    return fstatvfs(store->directory, &disk) ? 0 : (uint64_t)disk.f_bavail * disk.f_frsize;
}

bool wal_check_space(const struct store *store, struct error *error)
{
    if (store_get_free_space(store) >= RESERVED_SPACE)
        return true;
    errno = ENOSPC;
    return FAIL_ERRNO(error, "the store leaves the last %d MiB free", RESERVED_SPACE >> 20);
}

bool wal_limit_size(struct store *store, struct error *error)
{
    uint64_t steps = store->wal_size / WAL_STEP_SIZE;
    bool has_grown = steps && steps != store->wal_steps;
    store->wal_steps = steps;
    if (!has_grown)
        return true;
    start_writeback(store);
    /* A log that is larger than the free space could never be checkpointed. */
    bool may_grow =
        store->wal_size < MAX_WAL_SIZE && store->wal_size < store_get_free_space(store) / 4;
    return may_grow || wal_checkpoint(store, error);
}

bool store_sync(struct store *store, struct error *error)
{
    /* Linux reports a failed writeback only once and does not retry it, so rewrite the pages. */
    if (store->has_failed_sync)
        return wal_checkpoint(store, error);
    CLEANUP(file_close) int wal = open_wal(store);
    if (wal < 0 && errno == ENOENT) {
        db_record_damage(store, DATABASE_FILE "-wal was removed");
        return db_check(store, error);
    }
    bool ok = (wal >= 0 && fdatasync(wal) == 0) || FAIL_ERRNO(error, "cannot sync the store");
    store->has_failed_sync = !ok;
    return ok;
}
