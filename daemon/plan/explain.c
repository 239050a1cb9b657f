#include "plan/explain.h"

#include <inttypes.h>

#include "base/text.h"
#include "format/bundle/bundle.h"
#include "format/bundle/manifest.h"

constexpr int WHOLE_DEVICE = -1;

struct status_row {
    Patchd__State state;
    char reason[ERROR_MESSAGE_SIZE + 256];
    char directory[DEVICE_PATH_SIZE];
};

#define APPEND_REASON(row, ...) text_append((row)->reason, sizeof(row)->reason, __VA_ARGS__)

static void start_clause(struct status_row *row)
{
    if (*row->reason)
        APPEND_REASON(row, "; ");
}

static uint64_t get_last_started(const struct user_snapshot *user)
{
    return snapshot_get_health(user) ? snapshot_get_health(user)->last_started : 0;
}

static void explain_last_start(const struct user_snapshot *user, struct status_row *row)
{
    if (get_last_started(user))
        APPEND_REASON(row, "the app last started with patch %" PRIu64, get_last_started(user));
    else
        APPEND_REASON(row, "the app last started unpatched");
}

static void explain_staged(const struct user_snapshot *user, uint64_t number,
                           struct status_row *row)
{
    const Patchd__PatchHealth *patch_health = plan_find_health(user, number);
    row->state = PATCHD__STATE__STATE_STAGED;
    if (get_last_started(user) == number && patch_health && patch_health->loaded) {
        row->state =
            patch_health->confirmed ? PATCHD__STATE__STATE_CONFIRMED : PATCHD__STATE__STATE_LOADED;
    } else if (get_last_started(user) == number) {
        APPEND_REASON(row, "the app started with it, and has not reported it loaded");
    } else {
        APPEND_REASON(row, "it loads at the app's next cold start");
        if (snapshot_get_health(user) && snapshot_get_health(user)->n_patches) {
            start_clause(row);
            explain_last_start(user, row);
        }
    }
    uint32_t failed = patch_health ? patch_health->crashes + patch_health->unfinished_starts : 0;
    if (failed) {
        start_clause(row);
        APPEND_REASON(row, "%" PRIu32 " failed start%s: %s", failed, failed == 1 ? "" : "s",
                      patch_health->failure);
    }
    if (patch_health && patch_health->exempt_from_block) {
        start_clause(row);
        APPEND_REASON(row,
                      "its block was lifted, because the app failed in the same way without it");
    }
}

static bool is_only_instant(const Patchd__Patch *patch)
{
    return manifest_count_instant_outputs(patch) == patch->n_outputs;
}

/* A process that applied an instant part watches the daemon, and reverts the part itself. */
static bool unloads_without_restart(const struct user_snapshot *user,
                                    const struct patch_snapshot *patch)
{
    return snapshot_get_health(user) && snapshot_get_health(user)->instant == patch->number &&
           patch->manifest && is_only_instant(patch->manifest);
}

static void explain_instant(const Patchd__Health *health, const Patchd__Patch *patch,
                            struct status_row *row)
{
    if (!health || health->instant != patch->number)
        return;
    if (*health->instant_error && is_only_instant(patch)) {
        row->state = PATCHD__STATE__STATE_FAILED;
        *row->reason = 0;
    }
    start_clause(row);
    if (*health->instant_error)
        APPEND_REASON(row, "its instant part replaced nothing: %s", health->instant_error);
    else
        APPEND_REASON(row, "the app applied its instant part; calls under way keep the old code");
}

static void explain_target(const struct package_snapshot *snapshot,
                           const struct user_snapshot *user, const struct patch_snapshot *patch,
                           struct status_row *row)
{
    const char *failure = user ? user->failure : nullptr;
    if (user && user->state && *user->state->staging_error)
        failure = user->state->staging_error;
    row->state = PATCHD__STATE__STATE_STORED;
    if (plan_find_staged(snapshot, user, patch->number)) {
        explain_staged(user, patch->number, row);
        explain_instant(snapshot_get_health(user), patch->manifest, row);
    } else if (failure) {
        row->state = PATCHD__STATE__STATE_FAILED;
        APPEND_REASON(row, "%s", failure);
    } else if (!snapshot->direct && patch->rebuilt) {
        row->state = PATCHD__STATE__STATE_READY;
        APPEND_REASON(row, "the app stages and loads it at its next cold start");
    } else if (snapshot->direct && !user) {
        APPEND_REASON(row, "no user has a data directory for %s yet, or its storage is locked",
                      snapshot->package);
    } else if (user && user->presence == APP_LOCKED) {
        APPEND_REASON(
            row, "the storage of user %" PRIu32 " is locked; it is staged once that user unlocks",
            user->id);
    } else {
        APPEND_REASON(row, "it is being rebuilt and staged");
    }
    bool awaits_start =
        row->state == PATCHD__STATE__STATE_READY || row->state == PATCHD__STATE__STATE_STAGED;
    if (awaits_start && manifest_count_instant_outputs(patch->manifest) &&
        !(snapshot_get_health(user) && snapshot_get_health(user)->instant == patch->number))
        APPEND_REASON(row,
                      "; a running app that takes instant fixes applies its instant part at once");
    if (patch->manifest->base_lacks_loader && row->state < PATCHD__STATE__STATE_LOADED) {
        start_clause(row);
        APPEND_REASON(row, "pack found no loader in this build, so nothing may run it");
    }
}

static void explain_for_user(const struct package_snapshot *snapshot,
                             const struct user_snapshot *user, const struct patch_snapshot *patch,
                             struct status_row *row)
{
    const Patchd__PatchHealth *patch_health = plan_find_health(user, patch->number);
    const struct patch_snapshot *target = plan_select_target(snapshot, user);
    if (patch == target) {
        explain_target(snapshot, user, patch, row);
    } else if (patch_health && patch_health->blocked && patch_health->instant_failed) {
        row->state = PATCHD__STATE__STATE_FAILED;
        APPEND_REASON(row, "%s; `patchctl unblock` lets it try again", patch_health->failure);
    } else if (patch_health && patch_health->blocked) {
        row->state = PATCHD__STATE__STATE_BLOCKED;
        APPEND_REASON(row, "the app kept failing with it: %s; `patchctl unblock` lets it try again",
                      patch_health->failure);
    } else if (target && target->number > patch->number) {
        row->state = PATCHD__STATE__STATE_SUPERSEDED;
        APPEND_REASON(row, "patch %" PRIu64 " is newer", target->number);
        if (plan_get_next_patch(snapshot, user) == patch->number)
            APPEND_REASON(row, ", but this one runs until that is staged");
        else if (get_last_started(user) == patch->number && !unloads_without_restart(user, patch))
            APPEND_REASON(row, ", but the app last started with this one, and needs a restart");
    } else {
        row->state = PATCHD__STATE__STATE_FAILED;
        APPEND_REASON(row, "%s", patch->failure);
    }
    const Patchd__StagedPatch *staged = plan_find_staged(snapshot, user, patch->number);
    char data_directory[DEVICE_PATH_SIZE];
    if (user && staged)
        text_format(row->directory, sizeof row->directory, "/%s/" TINKER_DIRECTORY "/%s",
                    app_get_data_directory(snapshot->listed, user->id,
                                           plan_select_storage(snapshot, user), data_directory),
                    staged->directory);
}

/* Names the users who still have a withdrawn patch staged or loaded. */
static void explain_remaining_users(const struct package_snapshot *snapshot,
                                    const struct patch_snapshot *patch, struct status_row *row)
{
    uint64_t number = patch->number;
    FOR_EACH (user, &snapshot->users) {
        if (!plan_find_staged(snapshot, user, number) && get_last_started(user) != number)
            continue;
        if (user->failure && plan_find_staged(snapshot, user, number))
            APPEND_REASON(row, "; it could not be withdrawn from user %" PRIu32 ": %s", user->id,
                          user->failure);
        else if (unloads_without_restart(user, patch))
            APPEND_REASON(row, "; user %" PRIu32 "'s app takes it out at once if it is running",
                          user->id);
        else if (get_last_started(user) == number)
            APPEND_REASON(row, "; user %" PRIu32 "'s app last started with it, and needs a restart",
                          user->id);
    }
}

static void append_row(const struct package_snapshot *snapshot, const struct patch_snapshot *patch,
                       int32_t user, struct status_row *row, struct buffer *status)
{
    char identity[BASE_TEXT_SIZE] = "";
    char key[KEY_ID_TEXT_SIZE] = "";
    Patchd__PatchStatus message = PATCHD__PATCH_STATUS__INIT;
    if (patch->manifest) {
        message.version_code = patch->manifest->version_code;
        bundle_format_identity(patch->manifest->apks[0]->identity.data, identity);
        key_format_id(patch->key.id, key);
        message.instant = manifest_count_instant_outputs(patch->manifest) > 0;
    }
    text_make_printable(row->reason);
    message.package = (char *)snapshot->package;
    message.number = patch->number;
    message.identity = identity;
    message.key = key;
    message.user = user;
    message.state = row->state;
    message.reason = row->reason;
    message.directory = row->directory;
    Patchd__PatchStatus *rows[] = {&message};
    Patchd__Status fragment = PATCHD__STATUS__INIT;
    fragment.patches = rows;
    fragment.n_patches = 1;
    message_append(status, &fragment);
}

static void explain_patch(const struct package_snapshot *snapshot,
                          const struct patch_snapshot *patch, struct buffer *status)
{
    struct status_row row = {};
    struct error reason;
    if (!plan_check_permitted(snapshot, patch, &row.state, &reason)) {
        APPEND_REASON(&row, "%s", reason.message);
        explain_remaining_users(snapshot, patch, &row);
        append_row(snapshot, patch, WHOLE_DEVICE, &row, status);
        return;
    }
    bool any_user = false;
    FOR_EACH (user, &snapshot->users) {
        if (user->presence == APP_ABSENT)
            continue;
        *row.reason = *row.directory = 0;
        explain_for_user(snapshot, user, patch, &row);
        append_row(snapshot, patch, (int32_t)user->id, &row, status);
        any_user = true;
    }
    if (!any_user) {
        explain_for_user(snapshot, nullptr, patch, &row);
        append_row(snapshot, patch, WHOLE_DEVICE, &row, status);
    }
}

void explain_package(const struct package_snapshot *snapshot, struct buffer *status)
{
    FOR_EACH (patch, &snapshot->patches)
        explain_patch(snapshot, patch, status);
}

static bool has_forbidden_patch(const struct package_snapshot *snapshot,
                                const struct user_snapshot *user, uint64_t number)
{
    const Patchd__Record *record = snapshot_get_record(user);
    /* No worker could read the record, so it may list any patch. */
    if (!record)
        return user->failure && user->has_record_file;
    for (size_t i = 0; i < record->n_patches; i++) {
        uint64_t staged_number = record->patches[i]->number;
        const struct patch_snapshot *patch = snapshot_find_patch(snapshot, staged_number);
        if ((!number || number == staged_number) && (!patch || !plan_is_permitted(snapshot, patch)))
            return true;
    }
    return false;
}

bool explain_check_withdrawn(const struct package_snapshot *snapshot, uint64_t number,
                             struct error *error)
{
    FOR_EACH (user, &snapshot->users)
        if (snapshot->direct && user->presence == APP_PRESENT &&
            has_forbidden_patch(snapshot, user, number))
            return FAIL(error, ERROR_REFUSED,
                        "the change is stored, but a patch of %s could not be withdrawn from user "
                        "%" PRIu32 ": %s",
                        snapshot->package, user->id,
                        user->failure ? user->failure : "staging has not run yet");
    return true;
}

bool explain_check_staged(const struct package_snapshot *snapshot, struct error *error)
{
    FOR_EACH (user, &snapshot->users) {
        const struct patch_snapshot *target = plan_select_target(snapshot, user);
        if (!snapshot->direct || !target || !user->failure)
            continue;
        const Patchd__StagedPatch *staged = plan_find_staged(snapshot, user, target->number);
        const Patchd__PatchHealth *patch_health = plan_find_health(user, target->number);
        if (!staged ||
            (patch_health && patch_health->unblock_generation != staged->unblock_generation))
            return FAIL(error, ERROR_REFUSED,
                        "the change is stored, but patch %" PRIu64 " of %s could not be staged for "
                        "user %" PRIu32 ": %s",
                        target->number, snapshot->package, user->id, user->failure);
    }
    return true;
}
