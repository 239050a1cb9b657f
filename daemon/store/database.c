#include "store/database.h"

#include <errno.h>
#include <inttypes.h>

#include "base/text.h"

/* SQLite also reports a single failed read as corruption, so confirm it with a new connection. */
static bool is_damage_persistent(struct store *store)
{
    sqlite3 *db;
    sqlite3_stmt *check = nullptr;
    int result = sqlite3_open_v2(sqlite3_db_filename(store->db, "main"), &db, SQLITE_OPEN_READWRITE,
                                 nullptr);
    if (result == SQLITE_OK)
        result = sqlite3_prepare_v2(db, "PRAGMA integrity_check(1)", -1, &check, nullptr);
    if (result == SQLITE_OK)
        result = sqlite3_step(check);
    bool is_persistent = result == SQLITE_ROW ? !text_equal(db_get_text(check, 0), "ok")
                                              : result == SQLITE_CORRUPT || result == SQLITE_NOTADB;
    sqlite3_finalize(check);
    sqlite3_close(db);
    return is_persistent;
}

void db_record_result(struct store *store, int result)
{
    if (result == SQLITE_OK || result == SQLITE_DONE || store->failure.code)
        return;
    store->has_failed_sync |= sqlite3_extended_errcode(store->db) == SQLITE_IOERR_FSYNC;
    bool looks_damaged = result == SQLITE_CORRUPT || result == SQLITE_NOTADB;
    if (looks_damaged && (store->shared->damaged || is_damage_persistent(store)))
        db_record_damage(store, sqlite3_errmsg(store->db));
    else if (looks_damaged)
        error_set(&store->failure, ERROR_SYSTEM, "the store failed: %s", strerror(EIO));
    else
        error_set(&store->failure, ERROR_SYSTEM, "the store failed: %s",
                  result == SQLITE_FULL ? strerror(ENOSPC) : sqlite3_errmsg(store->db));
}

void db_record_damage(struct store *store, const char *description)
{
    error_set(&store->failure, ERROR_SYSTEM, "the store is damaged: %s", description);
    if (!atomic_exchange(&store->shared->damaged, true))
        store->shared->damage = store->failure;
}

static sqlite3_stmt *prepare_statement(struct store *store, const char *sql)
{
    size_t i = 0;
    while (i < MAX_STATEMENTS - 1 && store->prepared[i].sql && store->prepared[i].sql != sql)
        i++;
    if (store->prepared[i].sql != sql) {
        sqlite3_finalize(store->prepared[i].statement);
        db_record_result(
            store, sqlite3_prepare_v2(store->db, sql, -1, &store->prepared[i].statement, nullptr));
        store->prepared[i].sql = store->prepared[i].statement ? sql : nullptr;
    }
    return store->prepared[i].statement;
}

static int bind_message(sqlite3_stmt *statement, int index, const void *message)
{
    if (!message)
        return sqlite3_bind_null(statement, index);
    CLEANUP(buffer_free) struct buffer bytes = {};
    message_append(&bytes, message);
    return bytes.failed
               ? SQLITE_NOMEM
               : sqlite3_bind_blob64(statement, index, bytes.data, bytes.size, SQLITE_TRANSIENT);
}

static int bind_value(sqlite3_stmt *statement, int index, const struct sql_value *value)
{
    switch (value->type) {
    case VALUE_INT:
        return sqlite3_bind_int64(statement, index, value->number);
    case VALUE_TEXT:
        return sqlite3_bind_text(statement, index, value->data, -1, SQLITE_STATIC);
    case VALUE_BLOB:
        return sqlite3_bind_blob(statement, index, value->data, (int)value->number, SQLITE_STATIC);
    default:
        return bind_message(statement, index, value->data);
    }
}

sqlite3_stmt *db_query(struct store *store, const char *sql, const struct sql_value *values)
{
    sqlite3_stmt *statement = store->failure.code ? nullptr : prepare_statement(store, sql);
    for (int i = 0; statement && values && values[i].type != VALUE_END; i++)
        db_record_result(store, bind_value(statement, i + 1, &values[i]));
    return statement;
}

bool db_next_row(struct store *store, sqlite3_stmt *statement)
{
    if (!statement)
        return false;
    int result = store->failure.code ? SQLITE_DONE : sqlite3_step(statement);
    if (result == SQLITE_ROW)
        return true;
    db_record_result(store, result);
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return false;
}

int64_t db_query_number(struct store *store, const char *sql, const struct sql_value *values)
{
    int64_t number = 0;
    for (sqlite3_stmt *row = db_query(store, sql, values); db_next_row(store, row);)
        number = sqlite3_column_int64(row, 0);
    return number;
}

void db_run(struct store *store, const char *sql, const struct sql_value *values)
{
    db_query_number(store, sql, values);
}

void db_run_script(struct store *store, const char *sql)
{
    if (!store->failure.code)
        db_record_result(store, sqlite3_exec(store->db, sql, nullptr, nullptr, nullptr));
}

void db_set_version(struct store *store, int64_t version)
{
    char sql[64];
    text_format(sql, sizeof sql, "PRAGMA user_version = %" PRId64, version);
    db_run_script(store, sql);
}

struct span db_get_blob(sqlite3_stmt *statement, int column)
{
    const uint8_t *data = sqlite3_column_blob(statement, column);
    return (struct span){data, (size_t)sqlite3_column_bytes(statement, column)};
}

char *db_get_text(sqlite3_stmt *statement, int column)
{
    const unsigned char *text = sqlite3_column_text(statement, column);
    return text ? (char *)text : "";
}

void *db_get_message(struct store *store, sqlite3_stmt *statement, int column,
                     const ProtobufCMessageDescriptor *type)
{
    if (sqlite3_column_type(statement, column) == SQLITE_NULL)
        return nullptr;
    struct error error;
    errno = 0;
    void *message = message_parse(type, db_get_blob(statement, column), &error);
    if (!message && errno == ENOMEM)
        error_set_errno(&store->failure, "the store failed");
    else if (!message)
        db_record_damage(store, error.message);
    return message;
}

bool db_check(struct store *store, struct error *error)
{
    if (!store->failure.code)
        return true;
    if (error)
        *error = store->failure;
    store->failure.code = ERROR_NONE;
    return false;
}

void db_lock_writes(struct store *store)
{
    if (!store->has_write_lock)
        pthread_mutex_lock(&store->shared->write_lock);
    store->has_write_lock = true;
}

void db_begin(struct store *store)
{
    db_lock_writes(store);
    db_run(store, "BEGIN IMMEDIATE", nullptr);
}

void db_rollback(struct store *store)
{
    if (store->db && !sqlite3_get_autocommit(store->db))
        sqlite3_exec(store->db, "ROLLBACK", nullptr, nullptr, nullptr);
    if (store->has_write_lock)
        pthread_mutex_unlock(&store->shared->write_lock);
    store->has_write_lock = false;
}

bool db_commit(struct store *store, struct error *error)
{
    db_run(store, "COMMIT", nullptr);
    db_rollback(store);
    return db_check(store, error);
}

bool db_write(struct store *store, const char *sql, const struct sql_value *values,
              struct error *error)
{
    db_begin(store);
    db_run(store, sql, values);
    return db_commit(store, error);
}

void db_close(struct store *store)
{
    for (size_t i = 0; i < MAX_STATEMENTS; i++)
        sqlite3_finalize(store->prepared[i].statement);
    memset(store->prepared, 0, sizeof store->prepared);
    sqlite3_close(store->db);
    store->db = nullptr;
}
