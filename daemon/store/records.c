/* Converts between the database's rows and the journal's records. */
#include <zlib.h>

#include "format/bundle/manifest.h"
#include "store/journal.h"

/* journal_queue.user of a record that applies to every user. */
constexpr int64_t ALL_USERS = -1;

void records_encode(struct buffer *entries, const Patchd__JournalRecord *record)
{
    size_t start = entries->size;
    struct span magic = SPAN_OF(JOURNAL_RECORD_MAGIC);
    buffer_append(entries, magic.data, magic.size);
    buffer_u32(entries, (uint32_t)patchd__journal_record__get_packed_size(record));
    message_append(entries, record);
    if (!entries->failed)
        buffer_u32(entries,
                   (uint32_t)crc32(0, entries->data + start, (unsigned)(entries->size - start)));
}

static Patchd__JournalRecord make_disabled_record(const char *package, bool is_disabled)
{
    Patchd__JournalRecord record = PATCHD__JOURNAL_RECORD__INIT;
    record.package = (char *)package;
    record.body_case = PATCHD__JOURNAL_RECORD__BODY_IS_DISABLED;
    record.is_disabled = is_disabled;
    return record;
}

/* Fills `blocks`, which the record borrows, from the blocks and unblocks of an optional `state`. */
static Patchd__JournalRecord make_blocks_record(const char *package, uint32_t user,
                                                const Patchd__UserState *state,
                                                struct health *blocks)
{
    health_init(blocks, nullptr);
    for (size_t i = 0; state && state->health && i < state->health->n_patches; i++) {
        const Patchd__PatchHealth *patch_health = state->health->patches[i];
        if (patch_health->blocked)
            health_put_patch(blocks, patch_health);
        else if (patch_health->unblock_generation)
            health_find_or_add_patch(blocks, patch_health->number,
                                     patch_health->unblock_generation);
    }
    Patchd__JournalRecord record = PATCHD__JOURNAL_RECORD__INIT;
    record.package = (char *)package;
    record.user = user;
    record.body_case = PATCHD__JOURNAL_RECORD__BODY_BLOCKS;
    record.blocks = &blocks->message;
    return record;
}

static void queue_record(struct store *store, Patchd__JournalRecord record, int64_t user)
{
    db_run(store, "UPDATE journal SET sequence = sequence + 1", nullptr);
    record.sequence = (uint64_t)db_query_number(store, "SELECT sequence FROM journal", nullptr);
    CLEANUP(buffer_free) struct buffer entry = {};
    records_encode(&entry, &record);
    if (buffer_check(&entry, &store->failure))
        db_run(store, "REPLACE INTO journal_queue VALUES (?, ?, ?, ?)",
               WITH(INT(record.sequence), TEXT(record.package), INT(user),
                    BLOB(entry.data, entry.size)));
    store->has_queued_records = true;
}

void records_queue_disabled(struct store *store, const char *package, bool is_disabled)
{
    queue_record(store, make_disabled_record(package, is_disabled), ALL_USERS);
}

void records_queue_blocks(struct store *store, const char *package, uint32_t user,
                          const Patchd__UserState *old_state, const Patchd__UserState *new_state)
{
    struct health old_blocks;
    struct health new_blocks;
    Patchd__JournalRecord old_record = make_blocks_record(package, user, old_state, &old_blocks);
    Patchd__JournalRecord new_record = make_blocks_record(package, user, new_state, &new_blocks);
    if (!message_equal(&old_record, &new_record))
        queue_record(store, new_record, user);
}

static void encode_command(struct buffer *entries, Patchd__Manifest *command, struct span key)
{
    Patchd__JournalRecord record = PATCHD__JOURNAL_RECORD__INIT;
    record.body_case = PATCHD__JOURNAL_RECORD__BODY_COMMAND;
    record.command = command;
    record.key = span_to_field(key);
    records_encode(entries, &record);
}

static void encode_commands(struct store *store, struct buffer *entries)
{
    Patchd__Manifest command = PATCHD__MANIFEST__INIT;
    Patchd__Revoke revoke = PATCHD__REVOKE__INIT;
    Patchd__Rollout rollout = PATCHD__ROLLOUT__INIT;
    Patchd__Retire retire = PATCHD__RETIRE__INIT;
    sqlite3_stmt *row = db_query(store,
                                 "SELECT package, number, revoked, percent, sequence FROM patches"
                                 " WHERE revoked OR sequence NOT NULL",
                                 nullptr);
    while (db_next_row(store, row)) {
        revoke.package = rollout.package = db_get_text(row, 0);
        revoke.number = rollout.number = (uint64_t)sqlite3_column_int64(row, 1);
        rollout.percent = (uint32_t)sqlite3_column_int(row, 3);
        rollout.sequence = (uint64_t)sqlite3_column_int64(row, 4);
        if (sqlite3_column_int(row, 2)) {
            command.body_case = PATCHD__MANIFEST__BODY_REVOKE;
            command.revoke = &revoke;
        } else {
            command.body_case = PATCHD__MANIFEST__BODY_ROLLOUT;
            command.rollout = &rollout;
        }
        encode_command(entries, &command, (struct span){});
    }
    command.body_case = PATCHD__MANIFEST__BODY_RETIRE;
    command.retire = &retire;
    for (row = db_query(store, "SELECT key FROM retired_keys", nullptr); db_next_row(store, row);)
        encode_command(entries, &command, db_get_blob(row, 0));
}

void records_encode_snapshot(struct store *store, struct buffer *entries)
{
    uint64_t sequence = (uint64_t)db_query_number(store, "SELECT sequence FROM journal", nullptr);
    Patchd__JournalRecord record = PATCHD__JOURNAL_RECORD__INIT;
    record.sequence = sequence;
    record.body_case = PATCHD__JOURNAL_RECORD__BODY_DEVICE_SECRET;
    Patchd__DeviceSecret secret = PATCHD__DEVICE_SECRET__INIT;
    secret.value =
        span_to_field((struct span){store->shared->loop_handle.secret, DEVICE_SECRET_SIZE});
    record.device_secret = &secret;
    records_encode(entries, &record);
    encode_commands(store, entries);
    sqlite3_stmt *row = db_query(store, "SELECT name FROM packages WHERE disabled", nullptr);
    while (db_next_row(store, row)) {
        record = make_disabled_record(db_get_text(row, 0), true);
        record.sequence = sequence;
        records_encode(entries, &record);
    }
    for (row = db_query(store, "SELECT package, user, state FROM users", nullptr);
         db_next_row(store, row);) {
        Patchd__UserState *state = db_get_message(store, row, 2, &patchd__user_state__descriptor);
        struct health blocks;
        record = make_blocks_record(db_get_text(row, 0), (uint32_t)sqlite3_column_int(row, 1),
                                    state, &blocks);
        record.sequence = sequence;
        if (blocks.message.n_patches)
            records_encode(entries, &record);
        message_free(state);
    }
}

static void apply_mutable_state(struct store *store, const Patchd__JournalRecord *record)
{
    db_run(store, "UPDATE journal SET sequence = max(sequence, ?)", WITH(INT(record->sequence)));
    if (record->body_case == PATCHD__JOURNAL_RECORD__BODY_DEVICE_SECRET) {
        db_run(store, "UPDATE journal SET device_secret = ?",
               WITH(BLOB(record->device_secret->value.data, record->device_secret->value.len)));
        return;
    }
    bool has_blocks = record->body_case == PATCHD__JOURNAL_RECORD__BODY_BLOCKS;
    db_run(store, "DELETE FROM journal_queue WHERE package = ? AND user = ?",
           WITH(TEXT(record->package), INT(has_blocks ? record->user : ALL_USERS)));
    db_run(store, "INSERT OR IGNORE INTO packages (name) VALUES (?)", WITH(TEXT(record->package)));
    if (has_blocks) {
        Patchd__UserState state = PATCHD__USER_STATE__INIT;
        state.health = record->blocks;
        db_run(store, "REPLACE INTO users VALUES (?, ?, ?)",
               WITH(TEXT(record->package), INT(record->user), MESSAGE(&state)));
    } else if (record->body_case == PATCHD__JOURNAL_RECORD__BODY_IS_DISABLED) {
        db_run(store, "UPDATE packages SET disabled = ? WHERE name = ?",
               WITH(INT(record->is_disabled), TEXT(record->package)));
    }
}

/* SQLite's integers are signed. */
static int64_t clamp_sequence(const Patchd__Rollout *rollout)
{
    return rollout->sequence > INT64_MAX ? INT64_MAX : (int64_t)rollout->sequence;
}

bool records_apply_command(struct store *store, const Patchd__Manifest *command,
                           const uint8_t key[PUBLIC_KEY_SIZE])
{
    const char *package = manifest_get_subject(command).package;
    uint64_t number = manifest_get_subject(command).number;
    if (*package)
        db_run(store, "INSERT OR IGNORE INTO packages (name) VALUES (?)", WITH(TEXT(package)));
    if (command->body_case == PATCHD__MANIFEST__BODY_REVOKE)
        db_run(store,
               "INSERT INTO patches (package, number, revoked) VALUES (?, ?, 1)"
               " ON CONFLICT (package, number) DO UPDATE SET revoked = 1 WHERE NOT revoked",
               WITH(TEXT(package), INT(number)));
    else if (command->body_case == PATCHD__MANIFEST__BODY_ROLLOUT)
        db_run(store,
               "INSERT INTO patches (package, number, percent, sequence) VALUES (?, ?, ?, ?)"
               " ON CONFLICT (package, number) DO UPDATE SET percent = ?3, sequence = ?4"
               " WHERE sequence IS NULL OR sequence < ?4 OR (sequence = ?4 AND percent > ?3)",
               WITH(TEXT(package), INT(number), INT(command->rollout->percent),
                    INT(clamp_sequence(command->rollout))));
    else
        db_run(store, "INSERT OR IGNORE INTO retired_keys VALUES (?)",
               WITH(BLOB(key, PUBLIC_KEY_SIZE)));
    return sqlite3_changes(store->db) > 0;
}

void records_apply(struct store *store, const Patchd__JournalRecord *record,
                   uint64_t database_sequence)
{
    if (record->body_case != PATCHD__JOURNAL_RECORD__BODY_COMMAND) {
        if (record->sequence > database_sequence)
            apply_mutable_state(store, record);
    } else if (*manifest_get_subject(record->command).package ||
               record->key.len == PUBLIC_KEY_SIZE) {
        records_apply_command(store, record->command, record->key.data);
    }
}
