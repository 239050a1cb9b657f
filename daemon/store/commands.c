/* Signed commands. Each is appended to the journal before it is applied to the database. */
#include "store/journal.h"

bool store_add_command(struct store *store, const struct bundle *command,
                       const struct public_key *key, bool *is_new, struct error *error)
{
    /* A dry run, so that the write lock is not held while the journal is synced. */
    db_begin(store);
    *is_new = records_apply_command(store, command->manifest, key->bytes);
    db_rollback(store);
    if (!*is_new || store->failure.code)
        return db_check(store, error);
    CLEANUP(buffer_free) struct buffer entry = {};
    buffer_append(&entry, command->head.data, command->head.size);
    buffer_append(&entry, key, sizeof *key);
    uint64_t end_offset;
    bool ok = buffer_check(&entry, error) &&
              journal_append(store, buffer_span(&entry), &end_offset, error);
    if (!ok)
        return false;
    db_begin(store);
    records_apply_command(store, command->manifest, key->bytes);
    journal_advance(store, end_offset);
    if (!db_commit(store, error))
        return false;
    /* Repairs an incomplete journal. After a failure, the next flush retries. */
    (void)journal_flush(store, IGNORE_ERROR);
    return true;
}

bool store_get_rollout(struct store *store, Patchd__Rollout *rollout, struct error *error)
{
    sqlite3_stmt *row =
        db_query(store, "SELECT percent, sequence FROM patches WHERE package = ? AND number = ?",
                 WITH(TEXT(rollout->package), INT(rollout->number)));
    while (db_next_row(store, row)) {
        rollout->percent = (uint32_t)sqlite3_column_int(row, 0);
        rollout->sequence = (uint64_t)sqlite3_column_int64(row, 1);
    }
    return db_check(store, error);
}

bool store_check_key(struct store *store, const struct public_key *key, struct error *error)
{
    bool retired = db_query_number(store, "SELECT 1 FROM retired_keys WHERE key = ?",
                                   WITH(BLOB(key->bytes, PUBLIC_KEY_SIZE)));
    char id[KEY_ID_TEXT_SIZE];
    return db_check(store, error) &&
           (!retired ||
            FAIL(error, ERROR_UNTRUSTED, "key %s was retired for good: sign with another",
                 key_format_id(key->id, id)));
}
