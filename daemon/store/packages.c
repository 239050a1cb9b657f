/* The stored state of each package, its patches and its users. */
#include <sodium.h>

#include "base/text.h"
#include "format/bundle/manifest.h"
#include "store/journal.h"

#define PATCH_COLUMNS                                                                              \
    "number, manifest, key, has_payload, revoked, adopted, percent,"                               \
    " substr(key, 9) IN (SELECT key FROM retired_keys)"

enum { NUMBER, MANIFEST, KEY, HAS_PAYLOAD, REVOKED, ADOPTED, PERCENT, RETIRED };

bool store_list_packages(struct store *store, package_name_array *names, struct error *error)
{
    for (sqlite3_stmt *row = db_query(store, "SELECT name FROM packages ORDER BY name", nullptr);
         db_next_row(store, row);) {
        struct package_name name = {};
        text_format(name.text, sizeof name.text, "%s", db_get_text(row, 0));
        array_push(names, name);
    }
    return db_check(store, error) && array_check(names, error);
}

/* Constant per device and patch, and independent between patches, so early devices vary. */
static unsigned get_rollout_bucket(const struct store *store, const char *package, uint64_t number)
{
    static_assert(DEVICE_SECRET_SIZE == crypto_shorthash_KEYBYTES, "the secret is the key");
    uint8_t subject[crypto_shorthash_BYTES + sizeof number];
    uint8_t hash[crypto_shorthash_BYTES];
    crypto_shorthash(subject, (const uint8_t *)package, strlen(package), store->secret);
    store_u64(subject + crypto_shorthash_BYTES, number);
    crypto_shorthash(hash, subject, sizeof subject, store->secret);
    return (unsigned)(load_u64(hash) % 100);
}

static void read_patch(struct store *store, sqlite3_stmt *row, const char *package,
                       struct patch_snapshot *patch)
{
    *patch = (struct patch_snapshot){
        .number = (uint64_t)sqlite3_column_int64(row, NUMBER),
        .manifest = db_get_message(store, row, MANIFEST, &patchd__patch__descriptor),
        .key_status = sqlite3_column_int(row, RETIRED) ? KEY_RETIRED : KEY_TRUSTED,
        .has_payload = sqlite3_column_int(row, HAS_PAYLOAD),
        .revoked = sqlite3_column_int(row, REVOKED),
        .adopted = sqlite3_column_int(row, ADOPTED),
        .percent = (unsigned)sqlite3_column_int(row, PERCENT),
    };
    patch->bucket = get_rollout_bucket(store, package, patch->number);
    struct span key = db_get_blob(row, KEY);
    struct error error;
    if (!patch->manifest && !patch->has_payload)
        return;
    if (!patch->manifest || key.size != sizeof patch->key ||
        !manifest_check_apks(patch->manifest, &error)) {
        if (!store->failure.code)
            db_record_damage(store, "a patch's row is not valid");
        return;
    }
    memcpy(&patch->key, key.data, key.size);
    if (sqlite3_column_type(row, PERCENT) == SQLITE_NULL)
        patch->percent = patch->manifest->rollout_percent;
}

static void load_patches(struct store *store, struct package_snapshot *snapshot)
{
    /* Numbers stay reserved permanently, but only the newest dropped patches are loaded. */
    sqlite3_stmt *row = db_query(
        store,
        "SELECT " PATCH_COLUMNS " FROM patches INDEXED BY patches_by_build"
        " WHERE package = ?1 AND has_payload UNION ALL SELECT * FROM (SELECT " PATCH_COLUMNS
        " FROM patches WHERE package = ?1 AND NOT has_payload AND (revoked OR manifest NOT NULL)"
        " ORDER BY number DESC LIMIT ?2)",
        WITH(TEXT(snapshot->package), INT(MAX_DROPPED_PATCHES)));
    while (db_next_row(store, row)) {
        struct patch_snapshot *patch = array_push(&snapshot->patches, (struct patch_snapshot){});
        if (array_check(&snapshot->patches, &store->failure))
            read_patch(store, row, snapshot->package, patch);
    }
}

static int compare_numbers_descending(const void *a, const void *b)
{
    const struct patch_snapshot *left = a, *right = b;
    return COMPARE_NUMBERS(right->number, left->number);
}

bool store_install_is_valid(const Patchd__Install *install)
{
    for (size_t i = 0; i < install->n_apks; i++)
        if (install->apks[i]->identity.len != BASE_IDENTITY_SIZE ||
            !strchr(install->apks[i]->path, '/'))
            return false;
    return install->n_apks > 0 && install->n_apks <= MAX_SPLITS &&
           install->n_stamps == install->n_apks;
}

bool store_load_snapshot(struct store *store, struct package_snapshot *snapshot,
                         struct error *error)
{
    const struct sql_value *package = WITH(TEXT(snapshot->package));
    /* One transaction takes SQLite's locks once. */
    db_run(store, "BEGIN", nullptr);
    for (sqlite3_stmt *row =
             db_query(store, "SELECT disabled, install FROM packages WHERE name = ?", package);
         db_next_row(store, row);) {
        snapshot->disabled = sqlite3_column_int(row, 0);
        snapshot->install = db_get_message(store, row, 1, &patchd__install__descriptor);
        if (snapshot->install && !store_install_is_valid(snapshot->install))
            db_record_damage(store, "a package's row is not valid");
    }
    load_patches(store, snapshot);
    array_sort(&snapshot->patches, compare_numbers_descending);
    for (sqlite3_stmt *row =
             db_query(store, "SELECT user, state FROM users WHERE package = ?", package);
         db_next_row(store, row);) {
        if (snapshot->users.count < MAX_USERS) {
            struct user_snapshot *user =
                array_push(&snapshot->users,
                           (struct user_snapshot){.id = (uint32_t)sqlite3_column_int(row, 0)});
            if (array_check(&snapshot->users, &store->failure))
                user->state = db_get_message(store, row, 1, &patchd__user_state__descriptor);
        }
    }
    return db_commit(store, error);
}

bool store_set_disabled(struct store *store, const char *package, bool disabled,
                        struct error *error)
{
    db_begin(store);
    db_run(store,
           "INSERT INTO packages (name, disabled) VALUES (?, ?)"
           " ON CONFLICT (name) DO UPDATE SET disabled = ?2",
           WITH(TEXT(package), INT(disabled)));
    records_queue_disabled(store, package, disabled);
    return db_commit(store, error);
}

bool store_set_install(struct store *store, const char *package, const Patchd__Install *install,
                       struct error *error)
{
    return db_write(store,
                    "INSERT INTO packages (name, install) VALUES (?, ?)"
                    " ON CONFLICT (name) DO UPDATE SET install = ?2",
                    WITH(TEXT(package), MESSAGE(install)), error);
}

bool store_set_user(struct store *store, const char *package, uint32_t user,
                    const Patchd__UserState *state, struct error *error)
{
    const struct sql_value *key = WITH(TEXT(package), INT(user));
    Patchd__UserState *old_state = nullptr;
    db_begin(store);
    for (sqlite3_stmt *row =
             db_query(store, "SELECT state FROM users WHERE package = ? AND user = ?", key);
         db_next_row(store, row);)
        old_state = db_get_message(store, row, 0, &patchd__user_state__descriptor);
    records_queue_blocks(store, package, user, old_state, state);
    message_free(old_state);
    if (state)
        db_run(store, "REPLACE INTO users VALUES (?, ?, ?)",
               WITH(TEXT(package), INT(user), MESSAGE(state)));
    else
        db_run(store, "DELETE FROM users WHERE package = ? AND user = ?", key);
    return db_commit(store, error);
}

bool store_set_adopted(struct store *store, const char *package, uint64_t number,
                       struct error *error)
{
    return db_write(store, "UPDATE patches SET adopted = 1 WHERE package = ? AND number = ?",
                    WITH(TEXT(package), INT(number)), error);
}
