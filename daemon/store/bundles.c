/* Patches and their payloads, complete or partially uploaded. */
#include <time.h>

#include "store/database.h"

#define DIGEST(bundle) BLOB((bundle)->digest, BUNDLE_DIGEST_SIZE)

bool store_match_bundle(struct store *store, const struct bundle *bundle, enum stored_match *match,
                        struct error *error)
{
    *match = STORED_NOTHING;
    sqlite3_stmt *row = db_query(
        store,
        "SELECT revoked, digest != ?3, has_payload FROM patches WHERE package = ?1 AND number = ?2",
        WITH(TEXT(bundle_get_package(bundle)), INT(bundle_get_number(bundle)), DIGEST(bundle)));
    while (db_next_row(store, row)) {
        if (sqlite3_column_int(row, 0))
            *match = STORED_REVOKED;
        else if (sqlite3_column_int(row, 1))
            *match = STORED_OTHER;
        else if (sqlite3_column_int(row, 2))
            *match = STORED_SAME;
    }
    return db_check(store, error);
}

/* Chunks have no gaps: they are added from the first on, and deleted from the last. */
static size_t count_chunks(struct store *store, const struct bundle *bundle)
{
    return (size_t)db_query_number(store, "SELECT max(position) + 1 FROM chunks WHERE digest = ?",
                                   WITH(DIGEST(bundle)));
}

size_t store_count_uploaded(struct store *store, const struct bundle *bundle)
{
    bool has_upload =
        db_query_number(store, "SELECT 1 FROM uploads WHERE digest = ?", WITH(DIGEST(bundle)));
    size_t count = has_upload ? count_chunks(store, bundle) : 0;
    return db_check(store, nullptr) ? count : 0;
}

/* Cancels the pending deletion of the bundle's chunks. Fails if fewer than `count` remain. */
static void claim_chunks(struct store *store, const struct bundle *bundle, size_t count)
{
    if (count_chunks(store, bundle) < count && !store->failure.code)
        error_set(&store->failure, ERROR_SYSTEM,
                  "the start of this upload was dropped: push again");
    db_run(store, "DELETE FROM litter WHERE digest = ?", WITH(DIGEST(bundle)));
}

bool store_add_chunk(struct store *store, const struct bundle *bundle, size_t index,
                     struct span chunk, struct error *error)
{
    if ((index + 1) % CHUNKS_PER_WAL_STEP == 0 && !wal_check_space(store, error))
        return false;
    db_begin(store);
    claim_chunks(store, bundle, index);
    /* The update lets a repeated push repair a corrupt chunk. */
    db_run(store,
           "INSERT INTO chunks VALUES (?, ?, ?)"
           " ON CONFLICT (digest, position) DO UPDATE SET data = ?3 WHERE data != ?3",
           WITH(DIGEST(bundle), INT(index), BLOB(chunk.data, chunk.size)));
    /* Another connection may have finished the same upload meanwhile. */
    db_run(store,
           "INSERT INTO uploads SELECT ?, ?, ? WHERE NOT EXISTS (SELECT 1 FROM patches"
           " WHERE package = ? AND number = ? AND digest = ?1 AND has_payload)"
           " ON CONFLICT (digest) DO UPDATE SET time = ?3",
           WITH(DIGEST(bundle), INT(bundle_get_patch(bundle)->payload_size), INT(time(nullptr)),
                TEXT(bundle_get_package(bundle)), INT(bundle_get_number(bundle))));
    return db_commit(store, error) &&
           (index + 1 == chunk_get_count(bundle_get_patch(bundle)) || wal_limit_size(store, error));
}

static void queue_deletion(struct store *store, const char *sql, const struct sql_value *values)
{
    db_run(store, sql, values);
    store->has_new_deletions |= !store->failure.code && sqlite3_changes(store->db) > 0;
}

bool bundles_delete_chunk(struct store *store, bool *has_more, struct error *error)
{
    db_begin(store);
    db_run(store,
           "DELETE FROM chunks WHERE rowid = (SELECT rowid FROM chunks"
           " WHERE digest = (SELECT min(digest) FROM litter) ORDER BY position DESC LIMIT 1)",
           nullptr);
    db_run(store,
           "DELETE FROM litter WHERE digest = (SELECT min(digest) FROM litter)"
           " AND NOT EXISTS (SELECT 1 FROM chunks WHERE digest = litter.digest)",
           nullptr);
    *has_more = db_query_number(store, "SELECT 1 FROM litter LIMIT 1", nullptr);
    return db_commit(store, error);
}

static void delete_upload(struct store *store, const struct bundle *bundle)
{
    db_run(store, "DELETE FROM uploads WHERE digest = ?", WITH(DIGEST(bundle)));
}

void store_drop_upload(struct store *store, const struct bundle *bundle)
{
    db_begin(store);
    queue_deletion(store, "REPLACE INTO litter SELECT digest FROM uploads WHERE digest = ?",
                   WITH(DIGEST(bundle)));
    delete_upload(store, bundle);
    (void)db_commit(store, nullptr);
}

void store_drop_old_uploads(struct store *store, int64_t seconds)
{
    /* abs(), since a phone's clock can be set back. */
    const struct sql_value *age = WITH(INT(time(nullptr)), INT(seconds));
    db_begin(store);
    queue_deletion(store, "REPLACE INTO litter SELECT digest FROM uploads WHERE abs(? - time) > ?",
                   age);
    db_run(store, "DELETE FROM uploads WHERE abs(? - time) > ?", age);
    (void)db_commit(store, nullptr);
}

bool store_add_patch(struct store *store, const struct bundle *bundle, const struct public_key *key,
                     struct error *error)
{
    Patchd__Patch summary = *bundle_get_patch(bundle);
    summary.recipe.len = summary.chunk_hashes.len = 0;
    db_begin(store);
    claim_chunks(store, bundle, chunk_get_count(&summary));
    delete_upload(store, bundle);
    db_run(store, "INSERT OR IGNORE INTO packages (name) VALUES (?)", WITH(TEXT(summary.package)));
    db_run(store,
           "INSERT INTO patches (package, number, version_code, identity, digest, key, size,"
           " manifest, head, has_payload) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 1)"
           " ON CONFLICT (package, number) DO UPDATE SET version_code = ?3, identity = ?4,"
           " digest = ?5, key = ?6, size = ?7, manifest = ?8, head = ?9, has_payload = 1",
           WITH(TEXT(summary.package), INT(summary.number), INT(summary.version_code),
                BLOB(summary.apks[0]->identity.data, BASE_IDENTITY_SIZE), DIGEST(bundle),
                BLOB(key, sizeof *key), INT(bundle->head.size + summary.payload_size),
                MESSAGE(&summary), BLOB(bundle->head.data, bundle->head.size)));
    db_run(store,
           "INSERT INTO signers VALUES (?, ?, ?, ?)"
           " ON CONFLICT (package, number, key) DO UPDATE SET signature = ?4",
           WITH(TEXT(summary.package), INT(summary.number), BLOB(key, sizeof *key),
                BLOB(bundle->signature, SIGNATURE_SIZE)));
    return db_commit(store, error);
}

static bool read_blob(struct store *store, sqlite3_stmt *row, struct buffer *output,
                      struct error *error)
{
    bool found = false;
    for (; db_next_row(store, row); found = true) {
        struct span blob = db_get_blob(row, 0);
        buffer_append(output, blob.data, blob.size);
    }
    return db_check(store, error) && buffer_check(output, error) &&
           (found || FAIL(error, ERROR_NOT_FOUND, "the store no longer has the patch"));
}

bool store_read_head(struct store *store, const char *package, uint64_t number,
                     const struct public_key *key, struct buffer *head, struct error *error)
{
    sqlite3_stmt *row =
        db_query(store, "SELECT head FROM patches WHERE package = ? AND number = ? AND has_payload",
                 WITH(TEXT(package), INT(number)));
    if (!read_blob(store, row, head, error))
        return false;
    row = db_query(store,
                   "SELECT signature FROM signers WHERE package = ? AND number = ? AND key = ?",
                   WITH(TEXT(package), INT(number), BLOB(key, sizeof *key)));
    while (db_next_row(store, row))
        if (head->size >= HEAD_FIXED_SIZE && db_get_blob(row, 0).size == SIGNATURE_SIZE)
            bundle_set_signature(head->data, key->id, db_get_blob(row, 0).data);
    return db_check(store, error);
}

bool store_list_signers(struct store *store, const char *package, signer_array *signers,
                        struct error *error)
{
    sqlite3_stmt *row =
        db_query(store,
                 "SELECT number, key, substr(key, 9) IN (SELECT key FROM retired_keys)"
                 " FROM signers WHERE package = ? ORDER BY rowid",
                 WITH(TEXT(package)));
    while (db_next_row(store, row)) {
        struct signer signer = {.patch_number = (uint64_t)sqlite3_column_int64(row, 0),
                                .is_retired = sqlite3_column_int(row, 2)};
        struct span key = db_get_blob(row, 1);
        if (key.size != sizeof signer.key) {
            db_record_damage(store, "a signer's row is not valid");
            continue;
        }
        memcpy(&signer.key, key.data, key.size);
        array_push(signers, signer);
    }
    return db_check(store, error) && array_check(signers, error);
}

bool store_read_chunk(struct store *store, const struct bundle *bundle, size_t index,
                      struct buffer *chunk, struct error *error)
{
    return read_blob(store,
                     db_query(store, "SELECT data FROM chunks WHERE digest = ? AND position = ?",
                              WITH(DIGEST(bundle), INT(index))),
                     chunk, error);
}

bool store_drop_payload(struct store *store, const char *package, uint64_t number,
                        struct error *error)
{
    const struct sql_value *patch = WITH(TEXT(package), INT(number));
    db_begin(store);
    queue_deletion(store,
                   "REPLACE INTO litter SELECT digest FROM patches WHERE package = ? AND number = ?"
                   " AND has_payload",
                   patch);
    db_run(store,
           "UPDATE patches SET has_payload = 0, head = NULL WHERE package = ? AND number = ?",
           patch);
    db_run(store, "DELETE FROM signers WHERE package = ? AND number = ?", patch);
    /* Beyond the newest MAX_DROPPED_PATCHES, keep only the columns that reserve the number. */
    db_run(
        store,
        "UPDATE patches INDEXED BY patches_gone SET manifest = NULL, key = NULL, identity = NULL,"
        " digest = iif(revoked, NULL, digest)"
        " WHERE package = ?1 AND NOT has_payload AND manifest NOT NULL AND number <="
        " (SELECT number FROM patches INDEXED BY patches_gone WHERE package = ?1"
        " AND NOT has_payload AND manifest NOT NULL ORDER BY number DESC LIMIT 1 OFFSET ?2)",
        WITH(TEXT(package), INT(MAX_DROPPED_PATCHES)));
    return db_commit(store, error);
}

uint64_t store_get_usage(struct store *store)
{
    int64_t usage = db_query_number(store,
                                    "SELECT (SELECT total(size) FROM patches WHERE has_payload)"
                                    " + (SELECT total(size) FROM uploads)",
                                    nullptr);
    (void)db_check(store, nullptr);
    return (uint64_t)usage;
}
