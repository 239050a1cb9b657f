/* The device secret, from which rollout buckets are derived. The database and the journal each
 * have a copy of the file. */
#include <sodium.h>

#include "staging/tree.h"
#include "store/database.h"

/* Leaves `secret` all zero if the file is missing or has the wrong size. */
static bool read_secret_file(const struct store *store, uint8_t secret[DEVICE_SECRET_SIZE],
                             struct error *error)
{
    uint64_t size;
    CLEANUP(file_close) int fd = tree_open_file(store->directory, SECRET_FILE, &size, error);
    if (fd < 0)
        return error->code == ERROR_NOT_FOUND;
    return size != DEVICE_SECRET_SIZE ||
           file_read_at(fd, 0, secret, DEVICE_SECRET_SIZE, SECRET_FILE, error);
}

bool secret_load(struct store *store, struct error *error)
{
    uint8_t stored_secret[DEVICE_SECRET_SIZE] = {};
    uint8_t secret[DEVICE_SECRET_SIZE] = {};
    sqlite3_stmt *row = db_query(store, "SELECT device_secret FROM journal", nullptr);
    while (db_next_row(store, row))
        if (db_get_blob(row, 0).size == DEVICE_SECRET_SIZE)
            memcpy(stored_secret, db_get_blob(row, 0).data, DEVICE_SECRET_SIZE);
    if (!db_check(store, error) || !read_secret_file(store, secret, error))
        return false;
    bool has_stored_secret = !sodium_is_zero(stored_secret, DEVICE_SECRET_SIZE);
    if (sodium_is_zero(secret, DEVICE_SECRET_SIZE)) {
        if (has_stored_secret) {
            memcpy(secret, stored_secret, DEVICE_SECRET_SIZE);
            store_report_loss(store, "the file " SECRET_FILE " was lost or damaged, and is "
                                     "restored from its copy");
        } else {
            randombytes_buf(secret, DEVICE_SECRET_SIZE);
        }
        /* The database is synced first: this file without a database is reported as a loss. */
        bool is_written =
            store_sync(store, error) &&
            file_replace(store->directory, SECRET_FILE, (struct span){secret, DEVICE_SECRET_SIZE},
                         0400, SYNCED, error);
        if (!is_written && !has_stored_secret)
            return false;
    }
    memcpy(store->secret, secret, DEVICE_SECRET_SIZE);
    if (memcmp(secret, stored_secret, DEVICE_SECRET_SIZE) == 0)
        return true;
    /* Any 16 bytes are a valid secret, so damage cannot be told from a deliberate replacement. */
    if (has_stored_secret)
        store_report_loss(store, "the file " SECRET_FILE " was replaced or damaged, so this "
                                 "device's rollout buckets have changed");
    return db_write(
        store, "UPDATE journal SET device_secret = ?, sequence = sequence + 1, is_complete = 0",
        WITH(BLOB(secret, DEVICE_SECRET_SIZE)), error);
}
