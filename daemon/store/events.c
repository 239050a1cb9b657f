/* The event log that `patchctl log` shows. */
#include "common/log.h"
#include "store/database.h"

void store_add_event(struct store *store, const Patchd__LogEntry *entry, bool is_from_operator,
                     unsigned max_count)
{
    db_begin(store);
    db_run(store, "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
           WITH(INT(entry->time), INT(entry->uid), TEXT(entry->package), INT(entry->number),
                TEXT(entry->event), TEXT(entry->message), INT(is_from_operator)));
    db_run(store,
           "DELETE FROM events WHERE uid = ?1 AND is_from_operator = ?2 AND id <= (SELECT id"
           " FROM events WHERE uid = ?1 AND is_from_operator = ?2 ORDER BY id DESC"
           " LIMIT 1 OFFSET ?3)",
           WITH(INT(entry->uid), INT(is_from_operator), INT(max_count)));
    (void)db_commit(store, nullptr);
}

bool store_visit_events(struct store *store, void (*visit)(void *context, Patchd__LogEntry *entry),
                        void *context, struct error *error)
{
    sqlite3_stmt *row =
        db_query(store, "SELECT time, uid, package, number, event, message FROM events ORDER BY id",
                 nullptr);
    while (db_next_row(store, row)) {
        Patchd__LogEntry entry = PATCHD__LOG_ENTRY__INIT;
        entry.time = sqlite3_column_int64(row, 0);
        entry.uid = (uint32_t)sqlite3_column_int64(row, 1);
        entry.package = db_get_text(row, 2);
        entry.number = (uint64_t)sqlite3_column_int64(row, 3);
        entry.event = db_get_text(row, 4);
        entry.message = db_get_text(row, 5);
        visit(context, &entry);
    }
    return db_check(store, error);
}

void store_log_loss(struct store *store, const char *message)
{
    log_warning("%s", message);
    Patchd__LogEntry entry = PATCHD__LOG_ENTRY__INIT;
    entry.time = time(nullptr);
    entry.event = "damaged";
    entry.message = (char *)message;
    store_add_event(store, &entry, true, UINT16_MAX);
}

void store_report_loss(struct store *store, const char *message)
{
    store->shared->last_loss = message;
    store_log_loss(store, message);
}
