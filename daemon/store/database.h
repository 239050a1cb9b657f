/* The store's internal SQLite wrapper. The first failure is kept in store->failure, and later calls
 * do nothing until db_check or db_commit returns it, so a caller checks only once. */
#pragma once

#include <pthread.h>
#include <sqlite3.h>
#include <stdatomic.h>

#include "store/store.h"

#define DATABASE_FILE "patchd.db"
#define SECRET_FILE "device_secret"

constexpr int MAX_STATEMENTS = 80;
constexpr int DEVICE_SECRET_SIZE = 16;
constexpr int DATABASE_PAGE_SIZE = 16384;
constexpr int MAX_DROPPED_PATCHES = 16;
constexpr int WAL_STEP_SIZE = 4 << 20;
constexpr int CHUNKS_PER_WAL_STEP = WAL_STEP_SIZE / CHUNK_SIZE;

/* One thread's handle. */
struct store {
    struct shared_store *shared;
    int directory; /* locked */
    sqlite3 *db;
    struct {
        const char *sql;
        sqlite3_stmt *statement;
    } prepared[MAX_STATEMENTS];
    struct error failure;
    bool has_write_lock;
    uint64_t wal_size;  /* after this handle's last commit */
    uint64_t wal_steps; /* wal_size / WAL_STEP_SIZE at the last wal_limit_size */
    bool has_failed_sync;
    bool has_new_deletions;
    bool has_queued_records;            /* for journal_flush */
    uint8_t secret[DEVICE_SECRET_SIZE]; /* the key for rollout buckets */
};

/* Chunk deletion, flushes and checkpoints. While `running`, the thread owns the later fields. */
struct maintenance {
    uv_prepare_t trigger;
    struct store_task task;
    bool failing;
    bool running;
    bool checkpoint;
    bool flush_journal;
    bool unfinished;
    size_t deleted_chunk_count;
};

struct shared_store {
    struct store loop_handle;
    struct store thread_handle;
    pthread_mutex_t task_lock;
    /* Serializes writers. SQLite's own lock would be polled with sleeps. */
    pthread_mutex_t write_lock;
    atomic_bool damaged;
    struct error damage;
    bool is_database_new;            /* created by this process */
    _Atomic(const char *) last_loss; /* from store_report_loss */
    struct maintenance maintenance;
};

struct sql_value {
    enum { VALUE_END, VALUE_INT, VALUE_TEXT, VALUE_BLOB, VALUE_MESSAGE } type;
    int64_t number;
    const void *data;
};

#define INT(number) {VALUE_INT, (int64_t)(number), nullptr}
#define TEXT(text) {VALUE_TEXT, 0, text}
#define BLOB(data, size) {VALUE_BLOB, (int64_t)(size), data}
#define MESSAGE(message) {VALUE_MESSAGE, 0, message}
#define WITH(...) ((const struct sql_value[]){__VA_ARGS__, {VALUE_END, 0, nullptr}})

/* `sql` is a literal; `values` is nullptr or from WITH. Call db_next_row until it returns false. */
sqlite3_stmt *db_query(struct store *store, const char *sql, const struct sql_value *values);
bool db_next_row(struct store *store, sqlite3_stmt *statement);
void db_run(struct store *store, const char *sql, const struct sql_value *values);
/* The first column of the last row, or 0. */
int64_t db_query_number(struct store *store, const char *sql, const struct sql_value *values);
/* For statements that run once, or several at a time. */
void db_run_script(struct store *store, const char *sql);

struct span db_get_blob(sqlite3_stmt *statement, int column);
char *db_get_text(sqlite3_stmt *statement, int column);
/* nullptr for an SQL NULL. */
void *db_get_message(struct store *store, sqlite3_stmt *statement, int column,
                     const ProtobufCMessageDescriptor *type);
void db_set_version(struct store *store, int64_t version);
void db_record_result(struct store *store, int result);
/* Reports corruption that SQLite cannot detect, such as an invalid message in a row. */
void db_record_damage(struct store *store, const char *description);

/* Returns and clears store->failure. `error` may be nullptr. */
[[nodiscard]] bool db_check(struct store *store, struct error *error);
/* Blocks the other thread's writes until db_commit or db_rollback, so disk waits in between would
 * stall the loop. db_begin calls this itself. */
void db_lock_writes(struct store *store);
void db_begin(struct store *store);
/* Does not sync. */
[[nodiscard]] bool db_commit(struct store *store, struct error *error);
void db_rollback(struct store *store);
[[nodiscard]] bool db_write(struct store *store, const char *sql, const struct sql_value *values,
                            struct error *error);
void db_close(struct store *store);

/* Deletes one chunk of the payloads that were dropped. */
[[nodiscard]] bool bundles_delete_chunk(struct store *store, bool *has_more, struct error *error);

[[nodiscard]] bool wal_checkpoint(struct store *store, struct error *error);
/* Call between the steps of a long write. Checkpoints only if the log has become too large. */
[[nodiscard]] bool wal_limit_size(struct store *store, struct error *error);

/* Fails unless the log can grow by WAL_STEP_SIZE and still be checkpointed. If an upload filled the
 * disk, there would be no space to delete it. */
[[nodiscard]] bool wal_check_space(const struct store *store, struct error *error);

/* Sets store->secret from its file, and repairs whichever copy is missing. */
[[nodiscard]] bool secret_load(struct store *store, struct error *error);
/* Writes `message` to the log and to the event log. */
void store_log_loss(struct store *store, const char *message);
/* Also records the loss. `message` is a literal, which store_get_last_loss then returns. */
void store_report_loss(struct store *store, const char *message);
