/* The journal, `orders`: a second copy of the state that keeps a patch from running. At each start
 * the journal is replayed into the database, and a journal that lacks anything is rewritten from
 * the database. It has two kinds of entry, each of which can be verified alone:
 *
 *   signed command  the file as it was pushed, then the signer's struct public_key
 *   record          JOURNAL_RECORD_MAGIC, a 32-bit size, a JournalRecord, and a CRC-32 of all that
 *
 * A signed command is appended before the database is changed. A record is inserted into the table
 * journal_queue in the transaction that makes the change, and appended by the store's thread. */
#pragma once

#include "store/database.h"

#define JOURNAL_FILE "orders"
#define JOURNAL_RECORD_MAGIC "\x89PDR\1\2\r\n"

/* ---- journal.c: the file ---- */

/* Applies the journal's entries to the database, and reports a truncated or corrupt journal. */
[[nodiscard]] bool journal_replay(struct store *store, bool is_database_lost, struct error *error);
/* Appends `entries` and syncs them. On success, call journal_advance in the next transaction. */
[[nodiscard]] bool journal_append(struct store *store, struct span entries, uint64_t *end_offset,
                                  struct error *error);
void journal_advance(struct store *store, uint64_t end_offset);
/* Appends the queued records, or rewrites the journal if it is incomplete or needs compaction. */
[[nodiscard]] bool journal_flush(struct store *store, struct error *error);

/* ---- records.c: the records ---- */

/* Appends `record` to `entries` as a journal entry. */
void records_encode(struct buffer *entries, const Patchd__JournalRecord *record);
/* Appends records for all of the database's state that the journal duplicates. */
void records_encode_snapshot(struct store *store, struct buffer *entries);
/* In a transaction. Skips mutable state unless record->sequence exceeds `database_sequence`. */
void records_apply(struct store *store, const Patchd__JournalRecord *record,
                   uint64_t database_sequence);
/* In a transaction: these queue a record. The second does so only if the blocks differ. */
void records_queue_disabled(struct store *store, const char *package, bool is_disabled);
void records_queue_blocks(struct store *store, const char *package, uint32_t user,
                          const Patchd__UserState *old_state, const Patchd__UserState *new_state);
/* In a transaction. `key` is needed only by a retire. Returns whether the database changed. */
bool records_apply_command(struct store *store, const Patchd__Manifest *command,
                           const uint8_t key[PUBLIC_KEY_SIZE]);
