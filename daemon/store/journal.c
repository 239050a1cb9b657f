/* Reads, appends to and rewrites the journal file. In the table `journal`, `applied` is the size of
 * the file's prefix that is synced and applied, and is_complete is 0 while a rewrite is due. */
#include "store/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/cursor.h"
#include "staging/tree.h"

#define JOURNAL_NAME "the journal of signed commands"

/* The journal is compacted when it exceeds twice its size at the last rewrite by this much. */
constexpr int64_t COMPACTION_THRESHOLD = 256 << 10;

struct journal_entry {
    struct span bytes;
    Patchd__JournalRecord *record; /* nullptr for a signed command */
    struct bundle command;
    struct public_key key;
};

struct journal_reader {
    struct span file;
    size_t offset;
    size_t first_invalid_offset; /* file.size if every byte belongs to a valid entry */
    struct journal_entry entry;
};

static bool parse_record(struct span bytes, struct journal_entry *entry)
{
    struct cursor cursor = cursor_at(bytes, SPAN_OF(JOURNAL_RECORD_MAGIC).size);
    struct span message = cursor_take(&cursor, cursor_u32(&cursor));
    size_t checked_size = cursor.at;
    uint32_t checksum = cursor_u32(&cursor);
    if (cursor.failed || checksum != crc32(0, bytes.data, (unsigned)checked_size))
        return false;
    entry->bytes = (struct span){bytes.data, cursor.at};
    entry->record = message_parse(&patchd__journal_record__descriptor, message, IGNORE_ERROR);
    return entry->record != nullptr;
}

static bool parse_command(struct span bytes, struct journal_entry *entry)
{
    struct bundle *command = &entry->command;
    if (!bundle_open(bytes, command, IGNORE_ERROR) ||
        bytes.size - command->head.size < sizeof entry->key)
        return false;
    memcpy(&entry->key, bytes.data + command->head.size, sizeof entry->key);
    entry->bytes = (struct span){bytes.data, command->head.size + sizeof entry->key};
    return bundle_verify(command, &entry->key, IGNORE_ERROR) &&
           bundle_parse(command, IGNORE_ERROR) && !bundle_get_patch(command);
}

/* Advances to the next valid entry, skipping corrupt bytes. Call it until it returns false. */
static bool read_entry(struct journal_reader *reader)
{
    struct journal_entry *entry = &reader->entry;
    for (;; reader->offset++) {
        message_free(entry->record);
        entry->record = nullptr;
        bundle_close(&entry->command);
        if (reader->offset == reader->file.size)
            return false;
        struct span rest = {reader->file.data + reader->offset, reader->file.size - reader->offset};
        if ((span_starts_with(rest, SPAN_OF(JOURNAL_RECORD_MAGIC)) && parse_record(rest, entry)) ||
            (span_starts_with(rest, SPAN_OF(BUNDLE_MAGIC)) && parse_command(rest, entry))) {
            reader->offset += entry->bytes.size;
            return true;
        }
        reader->first_invalid_offset = min_size(reader->first_invalid_offset, reader->offset);
    }
}

static uint64_t get_applied_size(struct store *store)
{
    return (uint64_t)db_query_number(store, "SELECT applied FROM journal", nullptr);
}

/* The file's directory entry was synced before any of the file was applied. */
static bool sync_journal(const struct store *store, int fd, uint64_t applied_size,
                         struct error *error)
{
    return (fdatasync(fd) == 0 && (applied_size || fsync(store->directory) == 0)) ||
           FAIL_ERRNO(error, "cannot sync " JOURNAL_NAME);
}

/* A missing file reads as empty. On success, the caller unmaps reader->file. */
static bool open_reader(struct store *store, struct journal_reader *reader, struct error *error)
{
    *reader = (struct journal_reader){};
    uint64_t size;
    CLEANUP(file_close) int fd = tree_open_file(store->directory, JOURNAL_FILE, &size, error);
    if (fd < 0)
        return error->code == ERROR_NOT_FOUND;
    /* The writer of the unapplied entries may have died before syncing them. Once they are applied,
     * a push of the same command is acknowledged without a write. */
    uint64_t applied_size = get_applied_size(store);
    bool ok = (size <= applied_size || sync_journal(store, fd, applied_size, error)) &&
              file_map_fd(fd, &reader->file, JOURNAL_FILE, error);
    reader->first_invalid_offset = reader->file.size;
    return ok;
}

/* With `applied` at 0, a loss is not reported twice, and a rewrite may shorten the file. */
static bool mark_incomplete(struct store *store, struct error *error)
{
    return db_write(store, "UPDATE journal SET applied = 0, is_complete = 0", nullptr, error);
}

static void report_loss(struct store *store)
{
    store_report_loss(store, "the file " JOURNAL_FILE " was lost, truncated or damaged, and is "
                             "restored from the database");
}

void journal_advance(struct store *store, uint64_t end_offset)
{
    db_run(store, "UPDATE journal SET applied = ?1 WHERE applied != ?1", WITH(INT(end_offset)));
}

bool journal_replay(struct store *store, bool is_database_lost, struct error *error)
{
    struct journal_reader reader;
    if (!open_reader(store, &reader, error))
        return false;
    db_begin(store);
    uint64_t applied_size = get_applied_size(store);
    bool was_complete = db_query_number(store, "SELECT is_complete FROM journal", nullptr);
    uint64_t sequence = (uint64_t)db_query_number(store, "SELECT sequence FROM journal", nullptr);
    for (const struct journal_entry *entry = &reader.entry; read_entry(&reader);) {
        if (entry->record)
            records_apply(store, entry->record, sequence);
        else
            records_apply_command(store, entry->command.manifest, entry->key.bytes);
    }
    size_t size = reader.file.size;
    file_unmap(&reader.file);
    journal_advance(store, size);
    /* Invalid bytes after applied_size are an append that was interrupted, and not acknowledged. */
    bool is_lost =
        size < applied_size || (was_complete && reader.first_invalid_offset < applied_size);
    bool has_invalid_bytes = reader.first_invalid_offset < size;
    if (is_lost || has_invalid_bytes)
        db_run(store, "UPDATE journal SET is_complete = 0", nullptr);
    if (!db_commit(store, error))
        return false;
    if (is_lost)
        report_loss(store);
    else if (is_database_lost && (has_invalid_bytes || !size))
        store_report_loss(store, "the file " JOURNAL_FILE " is empty or damaged as well as the "
                                 "database: repeat each revoke, rollout, retire and disable");
    return true;
}

/* Marks the journal incomplete if its size is not `applied`: after a failed append, or after the
 * file was removed or truncated while the daemon ran. */
static bool check_size(struct store *store, struct error *error)
{
    struct stat status = {};
    if (fstatat(store->directory, JOURNAL_FILE, &status, 0) && errno != ENOENT)
        return FAIL_ERRNO(error, "cannot examine " JOURNAL_NAME);
    uint64_t applied_size = get_applied_size(store);
    if (!db_check(store, error))
        return false;
    if ((uint64_t)status.st_size < applied_size)
        report_loss(store);
    return (uint64_t)status.st_size == applied_size || mark_incomplete(store, error);
}

bool journal_append(struct store *store, struct span entries, uint64_t *end_offset,
                    struct error *error)
{
    if (!check_size(store, error))
        return false;
    CLEANUP(file_close) int fd =
        openat(store->directory, JOURNAL_FILE, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return FAIL_ERRNO(error, "cannot open " JOURNAL_NAME);
    *end_offset = (uint64_t)lseek(fd, 0, SEEK_END) + entries.size;
    return file_write_all(fd, entries, JOURNAL_NAME, error) &&
           sync_journal(store, fd, get_applied_size(store), error);
}

/* Replaces the file with its valid signed commands, followed by `snapshot`. */
static bool rewrite_journal(struct store *store, struct span snapshot, uint64_t *end_offset,
                            struct error *error)
{
    struct journal_reader reader;
    if (!open_reader(store, &reader, error))
        return false;
    CLEANUP(buffer_free) struct buffer contents = {};
    while (read_entry(&reader))
        if (!reader.entry.record)
            buffer_append(&contents, reader.entry.bytes.data, reader.entry.bytes.size);
    file_unmap(&reader.file);
    buffer_append(&contents, snapshot.data, snapshot.size);
    *end_offset = contents.size;
    return buffer_check(&contents, error) && mark_incomplete(store, error) &&
           store_sync(store, error) &&
           file_replace(store->directory, JOURNAL_FILE, buffer_span(&contents), 0600, SYNCED,
                        error);
}

static void read_queue(struct store *store, struct buffer *entries)
{
    sqlite3_stmt *row =
        db_query(store, "SELECT entry FROM journal_queue ORDER BY sequence", nullptr);
    while (db_next_row(store, row)) {
        struct span entry = db_get_blob(row, 0);
        buffer_append(entries, entry.data, entry.size);
    }
}

bool journal_flush(struct store *store, struct error *error)
{
    if (!check_size(store, error))
        return false;
    CLEANUP(buffer_free) struct buffer entries = {};
    db_run(store, "BEGIN", nullptr);
    bool needs_rewrite = db_query_number(
        store, "SELECT NOT is_complete OR applied > 2 * rewritten_size + ? FROM journal",
        WITH(INT(COMPACTION_THRESHOLD)));
    int64_t sequence = db_query_number(store, "SELECT sequence FROM journal", nullptr);
    if (needs_rewrite)
        records_encode_snapshot(store, &entries);
    else
        read_queue(store, &entries);
    bool ok = db_commit(store, error) && buffer_check(&entries, error);
    bool has_entries = entries.size;
    uint64_t end_offset = 0;
    if (ok && has_entries)
        ok = needs_rewrite ? rewrite_journal(store, buffer_span(&entries), &end_offset, error)
                           : journal_append(store, buffer_span(&entries), &end_offset, error);
    if (!ok || !has_entries)
        return ok;
    db_begin(store);
    journal_advance(store, end_offset);
    if (needs_rewrite)
        db_run(store, "UPDATE journal SET is_complete = 1, rewritten_size = applied", nullptr);
    db_run(store, "DELETE FROM journal_queue WHERE sequence <= ?", WITH(INT(sequence)));
    return db_commit(store, error);
}

bool store_sync_controls(struct store *store, struct error *error)
{
    /* On a full disk only the write-ahead log has space reserved. The records stay queued. */
    return journal_flush(store, error) || store_sync(store, error);
}
