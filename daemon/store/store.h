/* The store: bundles, signed commands, each app's last observed state, and the event log. All SQL
 * is in this directory; docs/architecture.md lists the files. A write survives a kill immediately,
 * and a power loss after store_sync. Functions marked "in a task" block: use store_submit. */
#pragma once

#include <uv.h>

#include "base/names.h"
#include "format/bundle/bundle.h"
#include "plan/snapshot.h"
#include "protocol.pb-c.h"

struct store;

/* Renames a damaged database and creates a new one. Fails, without changes, on a database from a
 * newer release or one that another daemon has open. Returns nullptr on failure. */
[[nodiscard]] struct store *store_open(const char *directory, struct error *error);
void store_close(struct store *store);
/* Whether a query has found corruption. store_replace then renames and recreates the database. */
bool store_is_damaged(const struct store *store);
[[nodiscard]] bool store_replace(struct store *store, const char *directory, struct error *error);
/* Whether damaged.db exists. */
bool store_has_damaged_file(const struct store *store);
/* Whether patches may have been staged from an earlier database. */
bool store_may_lack_patches(const struct store *store);
/* Describes the latest loss of `orders` or `device_secret` since the start, or returns nullptr. */
const char *store_get_last_loss(const struct store *store);

/* In a task: syncs all that has been written. */
[[nodiscard]] bool store_sync(struct store *store, struct error *error);
/* In a task: syncs the changes to disabled packages and to blocks. */
[[nodiscard]] bool store_sync_controls(struct store *store, struct error *error);

/* ---- Bundles ---- */

enum stored_match { STORED_NOTHING, STORED_SAME, STORED_OTHER, STORED_REVOKED };

/* Compares `bundle` with what is stored under its package and number. */
[[nodiscard]] bool store_match_bundle(struct store *store, const struct bundle *bundle,
                                      enum stored_match *match, struct error *error);
/* Returns the number of stored chunks of a partial upload. */
size_t store_count_uploaded(struct store *store, const struct bundle *bundle);
/* In a task. */
[[nodiscard]] bool store_add_chunk(struct store *store, const struct bundle *bundle, size_t index,
                                   struct span chunk, struct error *error);
void store_drop_upload(struct store *store, const struct bundle *bundle);
/* Stores a patch whose chunks have all been added. For a stored patch, only adds the signature. */
[[nodiscard]] bool store_add_patch(struct store *store, const struct bundle *bundle,
                                   const struct public_key *key, struct error *error);
/* The head of a stored patch, with the signature of `key`. */
[[nodiscard]] bool store_read_head(struct store *store, const char *package, uint64_t number,
                                   const struct public_key *key, struct buffer *head,
                                   struct error *error);

struct signer {
    uint64_t patch_number;
    struct public_key key;
    bool is_retired;
};
typedef ARRAY_OF(struct signer) signer_array;

/* Appends each signature on the package's stored patches, oldest first. */
[[nodiscard]] bool store_list_signers(struct store *store, const char *package,
                                      signer_array *signers, struct error *error);
[[nodiscard]] bool store_read_chunk(struct store *store, const struct bundle *bundle, size_t index,
                                    struct buffer *chunk, struct error *error);
/* The patch number stays reserved. */
[[nodiscard]] bool store_drop_payload(struct store *store, const char *package, uint64_t number,
                                      struct error *error);
/* Returns the total bytes of stored patches and partial uploads. */
uint64_t store_get_usage(struct store *store);
uint64_t store_get_free_space(const struct store *store);
/* Drops the partial uploads that have not grown for `seconds`. */
void store_drop_old_uploads(struct store *store, int64_t seconds);

/* ---- Signed commands ---- */

/* In a task: stores a verified command and syncs it. Sets `is_new` if it changed any state. */
[[nodiscard]] bool store_add_command(struct store *store, const struct bundle *command,
                                     const struct public_key *key, bool *is_new,
                                     struct error *error);
/* Sets rollout->percent and rollout->sequence to the values in effect for its patch. */
[[nodiscard]] bool store_get_rollout(struct store *store, Patchd__Rollout *rollout,
                                     struct error *error);
/* Fails with ERROR_UNTRUSTED if the key is retired. */
[[nodiscard]] bool store_check_key(struct store *store, const struct public_key *key,
                                   struct error *error);

/* ---- Packages ---- */

struct package_name {
    char text[PACKAGE_NAME_SIZE];
};
typedef ARRAY_OF(struct package_name) package_name_array;

[[nodiscard]] bool store_list_packages(struct store *store, package_name_array *names,
                                       struct error *error);
/* Loads the stored state of snapshot->package. Marks every key that is not retired as trusted. */
[[nodiscard]] bool store_load_snapshot(struct store *store, struct package_snapshot *snapshot,
                                       struct error *error);
[[nodiscard]] bool store_set_disabled(struct store *store, const char *package, bool disabled,
                                      struct error *error);
bool store_install_is_valid(const Patchd__Install *install);
/* `install` may be nullptr. */
[[nodiscard]] bool store_set_install(struct store *store, const char *package,
                                     const Patchd__Install *install, struct error *error);
/* Deletes the user's row if `state` is nullptr. */
[[nodiscard]] bool store_set_user(struct store *store, const char *package, uint32_t user,
                                  const Patchd__UserState *state, struct error *error);
[[nodiscard]] bool store_set_adopted(struct store *store, const char *package, uint64_t number,
                                     struct error *error);

/* ---- Event log ---- */

/* Keeps the newest `max_count` entries that have the same uid and `is_from_operator`. */
void store_add_event(struct store *store, const Patchd__LogEntry *entry, bool is_from_operator,
                     unsigned max_count);
/* Oldest first. */
[[nodiscard]] bool store_visit_events(struct store *store,
                                      void (*visit)(void *context, Patchd__LogEntry *entry),
                                      void *context, struct error *error);

/* ---- The store's thread, which runs slow or blocking work so that the loop never does ---- */

struct store_task {
    uv_work_t request;
    /* Runs on the thread, after the tasks before it. `store` is the thread's own handle. */
    bool (*work)(struct store *store, void *context, struct error *error);
    /* Then this runs on the loop. `error` is nullptr on success. */
    void (*done)(void *context, const struct error *error);
    void *context;
    struct error error;
    bool ok;
};

void store_start_thread(struct store *store, uv_loop_t *loop);
/* Stops scheduling maintenance. The loop keeps running until the submitted tasks are done. */
void store_stop_thread(struct store *store);
/* `task` must stay valid, at the same address, until its `done` callback. */
void store_submit(struct store *store, struct store_task *task);
