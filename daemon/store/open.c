/* Opens the store: locking, schema migrations, and recovery from a damaged database. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/deadline.h"
#include "base/text.h"
#include "common/log.h"
#include "staging/tree.h"
#include "store/journal.h"

#define DAMAGED_FILE "damaged.db"

constexpr int BUSY_TIMEOUT_MS = 5000;
/* A worker that a killed daemon was just starting holds the lock until its exec. */
constexpr int LOCK_TIMEOUT_MS = 1000;

/* Entry i takes the schema from version i to i + 1. Never edit one that has been released. */
static const char *const migrations[] = {
    /* Each row reserves a number, for a patch or for a signed command that preceded it. */
    "CREATE TABLE patches ("
    "  package TEXT NOT NULL, number INTEGER NOT NULL,"
    "  version_code INTEGER, identity BLOB, digest BLOB, key BLOB, size INTEGER,"
    "  has_payload INTEGER NOT NULL DEFAULT 0, revoked INTEGER NOT NULL DEFAULT 0,"
    "  adopted INTEGER NOT NULL DEFAULT 0, percent INTEGER, sequence INTEGER,"
    "  manifest BLOB, head BLOB,"
    "  UNIQUE (package, number));"
    "CREATE INDEX patches_by_build ON patches (package, version_code, identity, size)"
    "  WHERE has_payload;"
    "CREATE INDEX patches_gone ON patches (package, number)"
    "  WHERE NOT has_payload AND manifest NOT NULL;"
    "CREATE TABLE chunks (digest BLOB NOT NULL, position INTEGER NOT NULL, data BLOB NOT NULL,"
    "  UNIQUE (digest, position));"
    "CREATE TABLE uploads (digest BLOB PRIMARY KEY, size INTEGER NOT NULL, time INTEGER NOT NULL)"
    "  WITHOUT ROWID;"
    /* Pending deletions: the dropped payloads that still have chunks. */
    "CREATE TABLE litter (digest BLOB PRIMARY KEY) WITHOUT ROWID;"
    "CREATE TABLE retired_keys (key BLOB PRIMARY KEY) WITHOUT ROWID;"
    "CREATE TABLE journal (applied INTEGER NOT NULL);"
    "INSERT INTO journal VALUES (0);"
    "CREATE TABLE packages (name TEXT PRIMARY KEY, disabled INTEGER NOT NULL DEFAULT 0,"
    "  install BLOB) WITHOUT ROWID;"
    "CREATE TABLE users (package TEXT NOT NULL, user INTEGER NOT NULL, state BLOB NOT NULL,"
    "  UNIQUE (package, user));"
    "CREATE TABLE events (id INTEGER PRIMARY KEY, time INTEGER NOT NULL, uid INTEGER NOT NULL,"
    "  package TEXT NOT NULL, number INTEGER NOT NULL, event TEXT NOT NULL, message TEXT NOT NULL);"
    "CREATE INDEX events_by_uid ON events (uid, id);",

    "ALTER TABLE journal ADD COLUMN sequence INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE journal ADD COLUMN is_complete INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE journal ADD COLUMN rewritten_size INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE journal ADD COLUMN device_secret BLOB;"
    "CREATE TABLE journal_queue (sequence INTEGER NOT NULL, package TEXT NOT NULL,"
    "  user INTEGER NOT NULL, entry BLOB NOT NULL, PRIMARY KEY (package, user)) WITHOUT ROWID;"
    /* Every signature that was pushed for a patch that has its payload. */
    "CREATE TABLE signers (package TEXT NOT NULL, number INTEGER NOT NULL, key BLOB NOT NULL,"
    "  signature BLOB NOT NULL, UNIQUE (package, number, key));"
    "INSERT OR IGNORE INTO signers SELECT package, number, key, substr(head, 21, 64) FROM patches"
    "  WHERE has_payload;"
    "ALTER TABLE events ADD COLUMN is_from_operator INTEGER NOT NULL DEFAULT 0;"
    "UPDATE events SET is_from_operator = 1 WHERE uid IN (0, 2000);",
};

static int record_wal_size(void *context, sqlite3 *, const char *, int pages)
{
    struct store *store = context;
    store->wal_size = (uint64_t)pages * DATABASE_PAGE_SIZE;
    return SQLITE_OK;
}

static bool open_handle(struct store *store, const char *path, struct error *error)
{
    if (sqlite3_open_v2(path, &store->db,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr))
        return FAIL(error, ERROR_SYSTEM, "cannot open %s: %s", path, sqlite3_errmsg(store->db));
    sqlite3_busy_timeout(store->db, BUSY_TIMEOUT_MS);
    /* Replaces SQLite's default hook, which would checkpoint. */
    sqlite3_wal_hook(store->db, record_wal_size, store);
    /* Check the version first: the schema of a newer release may be unreadable. */
    int64_t version = db_query_number(store, "PRAGMA user_version", nullptr);
    if (version < 0 || version > (int64_t)COUNT_OF(migrations))
        return FAIL(error, ERROR_UNSUPPORTED,
                    "%s has schema %" PRId64 ", from a newer release; this one reads up to %zu, "
                    "and has left it as it is",
                    path, version, COUNT_OF(migrations));
    /* Keep the log and its index allocated, so that the daemon can start on a full disk. */
    sqlite3_file_control(store->db, nullptr, SQLITE_FCNTL_PERSIST_WAL, &(int){true});
    static_assert(DATABASE_PAGE_SIZE == 16384, "as below");
    store->shared->is_database_new |= version == 0 && !store->failure.code;
    if (version == 0)
        db_run_script(store, "PRAGMA page_size = 16384; PRAGMA auto_vacuum = FULL");
    /* Android has no /tmp. */
    db_run_script(store, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                         "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -200;"
                         "PRAGMA secure_delete = OFF");
    for (; version < (int64_t)COUNT_OF(migrations); version++) {
        db_begin(store);
        db_run_script(store, migrations[version]);
        db_set_version(store, version + 1);
        if (!db_commit(store, error))
            return false;
    }
    return db_check(store, error);
}

static bool has_file(const struct store *store, const char *name)
{
    return faccessat(store->directory, name, F_OK, 0) == 0;
}

static void report_database_loss(struct store *store, const struct error *damage)
{
    char message[ERROR_MESSAGE_SIZE] = "the database " DATABASE_FILE " was lost or emptied";
    if (damage)
        text_format(message, sizeof message, "%s; it was set aside as " DAMAGED_FILE,
                    damage->message);
    text_append(message, sizeof message,
                ". What the file " JOURNAL_FILE " holds is restored, but patches must be pushed "
                "again");
    store_log_loss(store, message);
    /* store_has_damaged_file needs the file even if there was no database to rename. */
    int marker = openat(store->directory, DAMAGED_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    file_close(&marker);
}

/* Repairs the database, the journal and the device secret from each other. `damage` is the reason
 * for replacing the previous database, or nullptr. */
static bool repair_copies(struct store *store, const struct error *damage, struct error *error)
{
    bool is_database_lost =
        damage || (store->shared->is_database_new &&
                   (has_file(store, SECRET_FILE) || has_file(store, JOURNAL_FILE)));
    if (is_database_lost)
        report_database_loss(store, damage);
    if (!journal_replay(store, is_database_lost, error) || !secret_load(store, error))
        return false;
    /* The daemon must start on a full disk too. The next flush retries. */
    if (!journal_flush(store, error))
        log_warning("%s", error->message);
    return !store_is_damaged(store);
}

static bool open_database(struct store *store, const char *directory, const struct error *damage,
                          struct error *error)
{
    char path[DEVICE_PATH_SIZE];
    text_format(path, sizeof path, "%s/" DATABASE_FILE, directory);
    struct store *thread_handle = &store->shared->thread_handle;
    thread_handle->directory = store->directory;
    if (!open_handle(store, path, error) || !open_handle(thread_handle, path, error))
        return false;
    /* Keep 5 MiB of the log allocated, so that a revoke can be stored on a full disk. */
    db_run_script(thread_handle, "PRAGMA journal_size_limit = 5242880");
    return db_check(thread_handle, error) && repair_copies(store, damage, error);
}

static void close_database(struct store *store)
{
    db_close(&store->shared->thread_handle);
    db_close(store);
}

static bool rename_damaged_database(struct store *store, struct error *error)
{
    close_database(store);
    store->shared->damaged = false;
    /* The log first: SQLite would replay it into the new database. */
    renameat(store->directory, DATABASE_FILE "-wal", store->directory, DAMAGED_FILE "-wal");
    unlinkat(store->directory, DATABASE_FILE "-shm", 0);
    return renameat(store->directory, DATABASE_FILE, store->directory, DAMAGED_FILE) == 0 ||
           errno == ENOENT || FAIL_ERRNO(error, "cannot set the damaged database aside");
}

/* Direct mode creates the files as root, and handoff mode has no capability to take them over. */
static bool check_owner(const struct store *store, const char *directory, struct error *error)
{
    static const char *const names[] = {DATABASE_FILE, DATABASE_FILE "-wal", DATABASE_FILE "-shm",
                                        JOURNAL_FILE, SECRET_FILE};
    unsigned uid = geteuid();
    for (size_t i = 0; uid && i < COUNT_OF(names); i++) {
        struct stat status;
        if (fstatat(store->directory, names[i], &status, 0) == 0 && status.st_uid != uid)
            return FAIL(error, ERROR_DENIED,
                        "%s/%s belongs to uid %u, but patchd runs as uid %u: install patchd.rc "
                        "for this mode, or run `chown -R %u` on the directory as root",
                        directory, names[i], (unsigned)status.st_uid, uid, uid);
    }
    return true;
}

bool store_replace(struct store *store, const char *directory, struct error *error)
{
    pthread_mutex_lock(&store->shared->task_lock);
    struct error cause = store->shared->damage;
    bool ok =
        rename_damaged_database(store, error) && open_database(store, directory, &cause, error);
    pthread_mutex_unlock(&store->shared->task_lock);
    return ok;
}

static void free_store(struct store *store)
{
    close_database(store);
    file_close(&store->directory);
    free(store->shared);
}

struct store *store_open(const char *directory, struct error *error)
{
    struct shared_store *shared = calloc(1, sizeof *shared);
    if (!shared) {
        error_set_errno(error, "cannot open the store");
        return nullptr;
    }
    pthread_mutex_init(&shared->task_lock, nullptr);
    pthread_mutex_init(&shared->write_lock, nullptr);
    shared->loop_handle.shared = shared->thread_handle.shared = shared;
    struct store *store = &shared->loop_handle;
    store->directory = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->directory < 0)
        error_set_errno(error, "cannot open the store, %s", directory);
    else if (!tree_lock(store->directory, LOCK_EX, deadline_create(LOCK_TIMEOUT_MS)))
        error_set(error, ERROR_REFUSED, "another patchd is using %s", directory);
    else if (check_owner(store, directory, error) &&
             (open_database(store, directory, nullptr, error) ||
              (store_is_damaged(store) && store_replace(store, directory, error))))
        return store;
    free_store(store);
    return nullptr;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    struct error error;
    if (store->db && !store_is_damaged(store) && !journal_flush(store, &error))
        log_warning("%s", error.message);
    free_store(store);
}

bool store_is_damaged(const struct store *store)
{
    return store->shared->damaged;
}

bool store_has_damaged_file(const struct store *store)
{
    return has_file(store, DAMAGED_FILE);
}

bool store_may_lack_patches(const struct store *store)
{
    return store->shared->is_database_new || store_has_damaged_file(store);
}

const char *store_get_last_loss(const struct store *store)
{
    return store->shared->last_loss;
}
