/* Receives a bundle or a signed command: verifies it, stores it, and waits for the plan. */
#include <inttypes.h>

#include "base/text.h"
#include "plan/explain.h"
#include "reconcile/quota.h"
#include "reconcile/snapshot_loader.h"
#include "server/requests/requests.h"

constexpr int UPLOADS_PER_APP = 2;

struct upload {
    struct buffer head;
    struct bundle bundle; /* parsed only after its signature is verified */
    struct public_key key;
    bool hold;
    bool is_new; /* to the store */
    size_t next_chunk;
    struct buffer received; /* the bytes from the start of next_chunk */
    char summary[ERROR_MESSAGE_SIZE];
    struct error failure; /* why a signed command does not have its effect */
};

void upload_free(struct connection *connection)
{
    struct upload *upload = connection->upload;
    if (!upload)
        return;
    bundle_close(&upload->bundle);
    buffer_free(&upload->head);
    buffer_free(&upload->received);
    free(upload);
    connection->upload = nullptr;
}

static struct event make_event(const struct connection *connection, const char *name)
{
    const struct bundle *bundle = &connection->upload->bundle;
    struct event event = peer_make_event(&connection->peer, name, "", 0);
    if (bundle->manifest && peer_check_package(connection->daemon, &connection->peer,
                                               bundle_get_package(bundle), IGNORE_ERROR)) {
        event.package = bundle_get_package(bundle);
        event.number = bundle_get_number(bundle);
    }
    return event;
}

void upload_refuse(struct connection *connection, const struct error *error)
{
    event_log_add(connection->daemon, make_event(connection, "refused"), "%s", error->message);
    /* An interrupted upload does not reach this function, and stays resumable. */
    if (connection->upload->next_chunk)
        store_drop_upload(connection->daemon->store, &connection->upload->bundle);
    upload_free(connection);
}

static bool find_key(struct daemon *daemon, struct upload *upload, struct error *error)
{
    if (!bundle_is_signed(&upload->bundle))
        return FAIL(error, ERROR_UNTRUSTED,
                    "the file is not signed: sign it, or add a signature with `patchctl attach`");
    if (!daemon->device.trust.is_loaded)
        return FAIL(error, ERROR_SYSTEM, "%s", daemon->device.trust.error.message);
    const struct public_key *key = trust_find_key(&daemon->device.trust, upload->bundle.key_id);
    if (key) {
        upload->key = *key;
        return true;
    }
    char id[KEY_ID_TEXT_SIZE];
    char path[DEVICE_PATH_SIZE];
    const struct error *trust_error = &daemon->device.trust.error;
    return FAIL(error, ERROR_UNTRUSTED, "the signing key %s is not trusted: it is not in /%s%s%s%s",
                key_format_id(upload->bundle.key_id, id),
                settings_get_config_path(&daemon->settings, TRUSTED_KEYS_FILE, path),
                trust_error->code ? " (" : "", trust_error->code ? trust_error->message : "",
                trust_error->code ? ")" : "");
}

static bool check_authority(struct connection *connection, struct error *error)
{
    struct daemon *daemon = connection->daemon;
    struct upload *upload = connection->upload;
    if (upload->bundle.manifest->body_case == PATCHD__MANIFEST__BODY_RETIRE)
        return peer_check_operator(&connection->peer, error);
    char id[KEY_ID_TEXT_SIZE];
    const char *package_name = bundle_get_package(&upload->bundle);
    if (!store_check_key(daemon->store, &upload->key, error))
        return false;
    if (!trust_allows_package(&daemon->device.trust, &upload->key, package_name))
        return FAIL(
            error, ERROR_UNTRUSTED,
            "%s is out of the scope of key %s: none of its patterns in trusted_keys matches",
            package_name, key_format_id(upload->key.id, id));
    return peer_check_package(daemon, &connection->peer, package_name, error);
}

static bool check_number(struct connection *connection, struct error *error)
{
    struct upload *upload = connection->upload;
    const Patchd__Patch *patch = bundle_get_patch(&upload->bundle);
    enum stored_match match;
    if (!store_match_bundle(connection->daemon->store, &upload->bundle, &match, error))
        return false;
    upload->is_new = match != STORED_SAME;
    if (match != STORED_REVOKED && match != STORED_OTHER)
        return true;
    return FAIL(error, ERROR_REFUSED,
                "patch %" PRIu64 " of %s %s: pack the fix under a higher number", patch->number,
                patch->package,
                match == STORED_REVOKED ? "was revoked for good" : "is already another bundle");
}

/* Sets upload->failure if a patch that the command withdrew from `package` is still staged. */
static bool check_withdrawal(struct connection *connection, const char *package_name,
                             struct error *error)
{
    struct upload *upload = connection->upload;
    CLEANUP(snapshot_free) struct package_snapshot snapshot = {};
    if (!snapshot_load(connection->daemon, package_name, &snapshot, error))
        return false;
    (void)explain_check_withdrawn(&snapshot, bundle_get_number(&upload->bundle), &upload->failure);
    return true;
}

static bool reply_pushed(struct connection *connection, struct error *error)
{
    struct upload *upload = connection->upload;
    Patchd__Pushed pushed = PATCHD__PUSHED__INIT;
    pushed.package = (char *)bundle_get_package(&upload->bundle);
    pushed.number = bundle_get_number(&upload->bundle);
    pushed.summary = upload->summary;
    Patchd__Manifest__BodyCase kind = upload->bundle.manifest->body_case;
    if (kind == PATCHD__MANIFEST__BODY_REVOKE &&
        !check_withdrawal(connection, pushed.package, error))
        return false;
    pushed.failure = upload->failure.message;
    pushed.is_rollout_in_effect = kind == PATCHD__MANIFEST__BODY_ROLLOUT && !upload->failure.code;
    Patchd__Status *status =
        *pushed.package ? status_build(connection, pushed.package, error) : nullptr;
    if (*pushed.package && !status)
        return false;
    pushed.patches = status ? status->patches : nullptr;
    pushed.n_patches = status ? status->n_patches : 0;
    connection_reply(connection, PATCHD__REPLY__BODY_PUSHED, &pushed);
    message_free(status);
    upload_free(connection);
    return true;
}

static void reply_proceed(struct connection *connection)
{
    Patchd__Proceed proceed = PATCHD__PROCEED__INIT;
    proceed.offset =
        connection->upload->head.size + (uint64_t)connection->upload->next_chunk * CHUNK_SIZE;
    connection_reply(connection, PATCHD__REPLY__BODY_PROCEED, &proceed);
}

static bool wait_for_plan(struct connection *connection, struct error *error)
{
    bool is_new = connection->upload->is_new;
    struct package_state *package = package_find_or_add(
        connection->daemon, bundle_get_package(&connection->upload->bundle), error);
    if (!package)
        return false;
    /* An app must not reset its rate limit by replaying a push. */
    if (is_new || connection->peer.is_operator)
        scheduler_reset_and_run(package);
    /* The reply to a repeated push must reflect the current files, so verify them again. */
    if (!is_new && connection->peer.is_operator)
        package->checked.count = package->verified.count = 0;
    connection_wait(connection, package, WAIT_SETTLED, 0, reply_pushed);
    return true;
}

/* A retired key may have signed for any package. */
static bool wait_for_all_plans(struct connection *connection, struct error *error)
{
    for (auto package = connection->daemon->package_states; package; package = package->next) {
        if (!package->is_settled) {
            connection_wait(connection, package, WAIT_SETTLED, 0, wait_for_all_plans);
            return true;
        }
    }
    for (auto package = connection->daemon->package_states; package; package = package->next)
        if (!check_withdrawal(connection, package->name, error))
            return false;
    return reply_pushed(connection, error);
}

/* Writes upload->summary, and returns the event's name. */
static const char *summarize_command(struct upload *upload)
{
    bool is_new = upload->is_new;
    const Patchd__Manifest *manifest = upload->bundle.manifest;
    char id[KEY_ID_TEXT_SIZE];
    if (manifest->body_case == PATCHD__MANIFEST__BODY_RETIRE) {
        text_format(upload->summary, sizeof upload->summary,
                    "key %s %s retired for good, and its patches are withdrawn",
                    key_format_id(upload->key.id, id), is_new ? "is" : "was already");
        return "retired";
    }
    text_format(upload->summary, sizeof upload->summary, "patch %" PRIu64 " of %s ",
                bundle_get_number(&upload->bundle), bundle_get_package(&upload->bundle));
    if (manifest->body_case == PATCHD__MANIFEST__BODY_REVOKE) {
        text_append(upload->summary, sizeof upload->summary, "%s revoked for good",
                    is_new ? "is" : "was already");
        return "revoked";
    }
    if (is_new)
        text_append(upload->summary, sizeof upload->summary, "now has a rollout of %" PRIu32 "%%",
                    manifest->rollout->percent);
    else
        text_append(upload->summary, sizeof upload->summary,
                    "keeps its rollout: the device has this signed command or a later one");
    return "rollout";
}

static bool add_command(struct store *store, struct upload *upload, struct error *error)
{
    const Patchd__Manifest *manifest = upload->bundle.manifest;
    if (!store_add_command(store, &upload->bundle, &upload->key, &upload->is_new, error))
        return false;
    if (upload->is_new || manifest->body_case != PATCHD__MANIFEST__BODY_ROLLOUT)
        return true;
    const Patchd__Rollout *requested = manifest->rollout;
    Patchd__Rollout current = *requested;
    if (!store_get_rollout(store, &current, error))
        return false;
    if (current.percent != requested->percent)
        error_set(&upload->failure, ERROR_REFUSED,
                  "the rollout of patch %" PRIu64 " of %s stays at %" PRIu32 "%%: the device has "
                  "sequence %" PRIu64 ", and this signed command has %" PRIu64 "; to set %" PRIu32
                  "%%, give --sequence %" PRIu64 " or higher",
                  current.number, current.package, current.percent, current.sequence,
                  requested->sequence, requested->percent, current.sequence + 1);
    return true;
}

static bool on_command_stored(struct connection *connection, struct error *error)
{
    struct daemon *daemon = connection->daemon;
    struct upload *upload = connection->upload;
    const char *name = summarize_command(upload);
    event_log_add(daemon, make_event(connection, name), "%s", upload->summary);
    reply_proceed(connection);
    if (*bundle_get_package(&upload->bundle))
        return wait_for_plan(connection, error);
    for (auto package = daemon->package_states; package; package = package->next)
        scheduler_reset_and_run(package);
    return wait_for_all_plans(connection, error);
}

static bool commit_patch(struct connection *connection, struct error *error)
{
    struct upload *upload = connection->upload;
    /* Check again: signed commands and other pushes may have been applied during the upload. */
    if (!check_authority(connection, error) || !check_number(connection, error) ||
        !store_add_patch(connection->daemon->store, &upload->bundle, &upload->key, error))
        return false;
    buffer_free(&upload->received);
    const Patchd__Patch *patch = bundle_get_patch(&upload->bundle);
    char id[KEY_ID_TEXT_SIZE];
    text_format(upload->summary, sizeof upload->summary,
                "%s patch %" PRIu64 " of %s %" PRIu64 ", signed by %s",
                upload->is_new ? "received" : "already had", patch->number, patch->package,
                patch->version_code, key_format_id(upload->key.id, id));
    event_log_add(connection->daemon, make_event(connection, "received"), "%s", upload->summary);
    /* Only the reply waits for the sync; the plan runs in parallel. */
    if (!wait_for_plan(connection, error))
        return false;
    connection_sync(connection);
    return true;
}

static bool check_compatible(struct connection *connection, struct error *error)
{
    const Patchd__Patch *patch = bundle_get_patch(&connection->upload->bundle);
    CLEANUP(snapshot_free) struct package_snapshot snapshot = {};
    bool fits = snapshot_load(connection->daemon, patch->package, &snapshot, error) &&
                plan_check_compatible(&snapshot, patch, error);
    if (fits || error->code != ERROR_WRONG_BASE)
        return fits;
    text_append(error->message, sizeof error->message,
                "; push --hold keeps a patch for a build that is yet to come");
    return connection->upload->hold;
}

static bool request_payload(struct connection *connection, struct error *error)
{
    struct daemon *daemon = connection->daemon;
    struct upload *upload = connection->upload;
    const Patchd__Patch *patch = bundle_get_patch(&upload->bundle);
    if (!check_compatible(connection, error))
        return false;
    /* A stored bundle is uploaded in full again, so that a damaged file is never acknowledged. A
     * partial upload already counts toward the quota. */
    if (upload->is_new)
        upload->next_chunk = store_count_uploaded(daemon->store, &upload->bundle);
    if (upload->next_chunk >= chunk_get_count(patch))
        upload->next_chunk = 0;
    if (upload->is_new && !upload->next_chunk &&
        !quota_free_space(daemon, upload->head.size + patch->payload_size, error))
        return false;
    reply_proceed(connection);
    return chunk_get_count(patch) || commit_patch(connection, error);
}

static bool check_upload_count(const struct connection *connection, struct error *error)
{
    size_t count = 0;
    for (auto entry = connection->server->connections; entry; entry = entry->next)
        count += entry->upload && entry->peer.uid == connection->peer.uid;
    return connection->peer.is_operator || count <= UPLOADS_PER_APP ||
           FAIL(error, ERROR_LIMIT, "too many uploads: a uid may have %d at a time",
                UPLOADS_PER_APP);
}

bool request_handle_push(struct connection *connection, const Patchd__Request *request,
                         struct error *error)
{
    struct daemon *daemon = connection->daemon;
    struct upload *upload = connection->upload = calloc(1, sizeof *upload);
    if (!upload)
        return FAIL_MEMORY(error);
    struct bundle *bundle = &upload->bundle;
    upload->hold = request->push->hold;
    buffer_append(&upload->head, request->push->head.data, request->push->head.len);
    if (!check_upload_count(connection, error) || !buffer_check(&upload->head, error) ||
        !bundle_open(buffer_span(&upload->head), bundle, error) ||
        !find_key(daemon, upload, error) || !bundle_verify(bundle, &upload->key, error) ||
        !bundle_parse(bundle, error) || !check_authority(connection, error) ||
        !bundle_check_size(bundle, request->push->size, error))
        return false;
    upload->head.size = bundle->head.size;
    if (!bundle_get_patch(bundle)) {
        connection_run_task(connection, add_command, on_command_stored);
        return true;
    }

    struct package_state *package =
        check_number(connection, error)
            ? package_find_or_add(daemon, bundle_get_package(bundle), error)
            : nullptr;
    if (!package)
        return false;
    if (connection->peer.is_operator) {
        apk_index_invalidate(&daemon->device.apk_index);
        retry_schedule_now(package, STEP_PROBE, 0);
    }
    package->apks_may_differ = true;
    connection_wait(connection, package, WAIT_PROBED, 0, request_payload);
    return true;
}

static bool has_whole_chunk(const struct upload *upload)
{
    const Patchd__Patch *patch = bundle_get_patch(&upload->bundle);
    return upload->next_chunk < chunk_get_count(patch) &&
           upload->received.size >= chunk_get_size(patch, upload->next_chunk);
}

static bool add_chunks(struct store *store, struct upload *upload, struct error *error)
{
    const Patchd__Patch *patch = bundle_get_patch(&upload->bundle);
    struct buffer *received = &upload->received;
    for (; has_whole_chunk(upload); upload->next_chunk++) {
        struct span chunk = {received->data, chunk_get_size(patch, upload->next_chunk)};
        if (!chunk_check(patch, upload->next_chunk, chunk, error) ||
            !store_add_chunk(store, &upload->bundle, upload->next_chunk, chunk, error))
            return false;
        received->size -= chunk.size;
        memmove(received->data, received->data + chunk.size, received->size);
    }
    return true;
}

static bool commit_if_complete(struct connection *connection, struct error *error)
{
    struct upload *upload = connection->upload;
    if (upload->next_chunk < chunk_get_count(bundle_get_patch(&upload->bundle)))
        return true;
    return upload->received.size ? FAIL(error, ERROR_UNTRUSTED, "more bytes came than were signed")
                                 : commit_patch(connection, error);
}

bool request_handle_data(struct connection *connection, const Patchd__Request *request,
                         struct error *error)
{
    struct upload *upload = connection->upload;
    buffer_append(&upload->received, request->data.data, request->data.len);
    if (!buffer_check(&upload->received, error))
        return false;
    if (has_whole_chunk(upload))
        connection_run_task(connection, add_chunks, commit_if_complete);
    return true;
}
