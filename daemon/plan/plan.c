#include "plan/plan.h"

#include <inttypes.h>

#include "base/text.h"
#include "format/bundle/bundle.h"
#include "format/bundle/manifest.h"

static bool check_build(const Patchd__Install *install, const Patchd__Patch *patch,
                        struct error *error)
{
    char theirs[BASE_TEXT_SIZE];
    char ours[BASE_TEXT_SIZE];
    for (size_t i = 0; i < install->n_apks; i++) {
        const Patchd__InstalledApk *apk = install->apks[i];
        const Patchd__BaseApk *base = manifest_find_apk(patch, apk->split);
        if (!base)
            return FAIL(error, ERROR_WRONG_BASE,
                        "%s is installed with the split %s, which pack did not see: give --base "
                        "and --fixed a directory with every split",
                        patch->package, apk->split);
        if (patch->version_code == install->version_code &&
            manifest_matches_apk(base, apk->identity, apk->build_identity))
            continue;
        return FAIL(error, ERROR_WRONG_BASE,
                    "patch %" PRIu64 " is for %s %" PRIu64 " (%s %s), but the installed build is "
                    "%" PRIu64 " (%s %s): pack it against that APK",
                    patch->number, patch->package, patch->version_code, i ? apk->split : "base",
                    bundle_format_identity(base->identity.data, theirs), install->version_code,
                    i ? apk->split : "base", bundle_format_identity(apk->identity.data, ours));
    }
    return true;
}

static bool check_sdk(unsigned sdk, const Patchd__Patch *patch, struct error *error)
{
    /* The minimum level that patchd supports, assumed if the device's is unknown. */
    constexpr int OLDEST_SDK = 26;
    if ((sdk ? sdk : OLDEST_SDK) >= patch->min_sdk &&
        (!patch->max_sdk || (sdk && sdk <= patch->max_sdk)))
        return true;
    if (!sdk)
        return FAIL(error, ERROR_WRONG_BASE,
                    "patch %" PRIu64 " has an SDK range, and the device's level is unknown: start "
                    "patchd with --sdk",
                    patch->number);
    bool too_old = sdk < patch->min_sdk;
    return FAIL(error, ERROR_WRONG_BASE,
                "patch %" PRIu64 " is for SDK %" PRIu32 " and %s, but the device has SDK %u",
                patch->number, too_old ? patch->min_sdk : patch->max_sdk,
                too_old ? "later" : "earlier", sdk);
}

static bool has_library(const Patchd__Patch *patch)
{
    for (size_t i = 0; i < patch->n_outputs; i++)
        if (text_starts_with(patch->outputs[i]->path, "lib/"))
            return true;
    return false;
}

bool plan_check_compatible(const struct package_snapshot *snapshot, const Patchd__Patch *patch,
                           struct error *error)
{
    if (!snapshot->listed)
        return FAIL(error, ERROR_WRONG_BASE, "%s is not installed", snapshot->package);
    if (!snapshot->install)
        return FAIL(error, ERROR_WRONG_BASE, "%s",
                    snapshot->install_failure ? snapshot->install_failure
                                              : "the installed build has not been examined yet");
    if (!check_build(snapshot->install, patch, error) || !check_sdk(snapshot->sdk, patch, error))
        return false;
    if (snapshot->confined_domain && has_library(patch))
        return FAIL(error, ERROR_REFUSED,
                    "%s runs in the SELinux domain %s, which may not load libraries from its data "
                    "directory: leave them out with pack --exclude 'lib/*', or add the policy and "
                    "list the domain in library_domains",
                    snapshot->package, snapshot->confined_domain);
    return true;
}

bool plan_is_withdrawn(const struct patch_snapshot *patch)
{
    return patch->revoked || patch->key_status == KEY_RETIRED;
}

static bool is_in_rollout(const struct patch_snapshot *patch)
{
    return patch->adopted || patch->bucket < patch->percent;
}

bool plan_check_permitted(const struct package_snapshot *snapshot,
                          const struct patch_snapshot *patch, Patchd__State *state,
                          struct error *reason)
{
    char key[KEY_ID_TEXT_SIZE];
    *state = PATCHD__STATE__STATE_REVOKED;
    if (patch->revoked || !patch->manifest)
        return FAIL(reason, ERROR_REFUSED, "a signed command revoked it");
    if (patch->key_status == KEY_RETIRED)
        return FAIL(reason, ERROR_UNTRUSTED, "its key %s was retired",
                    key_format_id(patch->key.id, key));

    *state = PATCHD__STATE__STATE_SUPERSEDED;
    if (!patch->has_payload)
        return FAIL(reason, ERROR_NOT_FOUND, "it was removed from the store to make room");

    *state = PATCHD__STATE__STATE_STORED;
    if (patch->key_status == KEY_REMOVED)
        return FAIL(reason, ERROR_UNTRUSTED, "trusted_keys no longer trusts its key %s for %s",
                    key_format_id(patch->key.id, key), snapshot->package);
    if (!plan_check_compatible(snapshot, patch->manifest, reason)) {
        if (reason->code == ERROR_REFUSED)
            *state = PATCHD__STATE__STATE_FAILED;
        return false;
    }
    if (!is_in_rollout(patch))
        return FAIL(reason, ERROR_REFUSED,
                    "its rollout is at %u%%, and reaches this device from %u%%", patch->percent,
                    patch->bucket + 1);

    *state = PATCHD__STATE__STATE_DISABLED;
    return !snapshot->disabled ||
           FAIL(reason, ERROR_REFUSED,
                "an operator disabled patches for %s; `patchctl enable` undoes that",
                snapshot->package);
}

bool plan_is_permitted(const struct package_snapshot *snapshot, const struct patch_snapshot *patch)
{
    return plan_check_permitted(snapshot, patch, &(Patchd__State){}, IGNORE_ERROR);
}

const Patchd__StagedPatch *plan_find_staged(const struct package_snapshot *snapshot,
                                            const struct user_snapshot *user, uint64_t number)
{
    const Patchd__Install *install = snapshot->install;
    if (!install ||
        !record_matches_apks(snapshot_get_record(user), install->stamps, install->n_stamps))
        return nullptr;
    return record_find_patch(snapshot_get_record(user), number);
}

const Patchd__PatchHealth *plan_find_health(const struct user_snapshot *user, uint64_t number)
{
    return health_find_patch(snapshot_get_health(user), number);
}

static bool is_blocked(const struct user_snapshot *user, uint64_t number)
{
    const Patchd__PatchHealth *patch_health = plan_find_health(user, number);
    return patch_health && patch_health->blocked;
}

const struct patch_snapshot *plan_select_target(const struct package_snapshot *snapshot,
                                                const struct user_snapshot *user)
{
    FOR_EACH (patch, &snapshot->patches)
        if (plan_is_permitted(snapshot, patch) && !is_blocked(user, patch->number) &&
            (!patch->failure || plan_find_staged(snapshot, user, patch->number)))
            return patch;
    return nullptr;
}

void plan_build_record(const struct package_snapshot *snapshot, const struct user_snapshot *user,
                       struct record_builder *builder)
{
    const Patchd__Install *install = snapshot->install;
    record_builder_init(builder, install ? install->stamps : nullptr,
                        install ? install->n_stamps : 0);
    const struct patch_snapshot *target = plan_select_target(snapshot, user);
    FOR_EACH (patch, &snapshot->patches) {
        const Patchd__StagedPatch *files = patch == target && patch->rebuilt
                                               ? patch->rebuilt->patches[0]
                                               : plan_find_staged(snapshot, user, patch->number);
        const Patchd__PatchHealth *patch_health = plan_find_health(user, patch->number);
        if (files && plan_is_permitted(snapshot, patch) &&
            (!patch_health || !patch_health->blocked || patch_health->block_is_provisional))
            record_builder_add_patch(builder, files,
                                     patch_health ? patch_health->unblock_generation : 0);
    }
}

uint64_t plan_get_next_patch(const struct package_snapshot *snapshot,
                             const struct user_snapshot *user)
{
    struct record_builder builder;
    plan_build_record(snapshot, user, &builder);
    for (size_t i = 0; i < builder.record.n_patches; i++) {
        uint64_t number = builder.patches[i].number;
        if (!is_blocked(user, number) &&
            (!snapshot->direct || plan_find_staged(snapshot, user, number)))
            return number;
    }
    return 0;
}

enum storage plan_select_storage(const struct package_snapshot *snapshot,
                                 const struct user_snapshot *user)
{
    const Patchd__Install *install = snapshot->install;
    if (!install)
        return CREDENTIAL_PROTECTED;
    /* Tinker's loader uses ApplicationInfo.dataDir, regardless of directBootAware. */
    const struct patch_snapshot *target = plan_select_target(snapshot, user);
    bool for_tinker = target && target->manifest->loader == PATCHD__LOADER__LOADER_TINKER;
    return install->defaults_to_device_protected || (install->direct_boot_aware && !for_tinker)
               ? DEVICE_PROTECTED
               : CREDENTIAL_PROTECTED;
}

/* Whether the record lists a patch that may no longer run, or that was unblocked since. */
static bool is_record_stale(const struct package_snapshot *snapshot,
                            const struct user_snapshot *user)
{
    const Patchd__Record *record = snapshot_get_record(user);
    struct record_builder builder;
    plan_build_record(snapshot, user, &builder);
    for (size_t i = 0; record && i < record->n_patches; i++) {
        const Patchd__StagedPatch *staged = record->patches[i];
        const Patchd__StagedPatch *permitted = record_find_patch(&builder.record, staged->number);
        if (!permitted || permitted->unblock_generation != staged->unblock_generation ||
            !plan_find_staged(snapshot, user, staged->number))
            return true;
    }
    return false;
}

static struct action select_user_action(const struct package_snapshot *snapshot,
                                        const struct user_snapshot *user)
{
    if (user->presence != APP_PRESENT || user->failure)
        return (struct action){ACTION_NONE, nullptr, nullptr};
    const struct patch_snapshot *target = plan_select_target(snapshot, user);
    const struct patch_snapshot *source = target && target->rebuilt ? target : nullptr;
    bool missing = target && !plan_find_staged(snapshot, user, target->number);
    /* Withdrawing a patch never waits for a rebuild. */
    bool stale = is_record_stale(snapshot, user);
    if (missing && !source && !stale)
        return (struct action){ACTION_REBUILD, target, nullptr};
    bool unchecked = !user->checked && snapshot_has_patches(snapshot);
    return (struct action){stale || missing || unchecked ? ACTION_STAGE : ACTION_NONE, source,
                           user};
}

/* Whether to keep the rebuilt files. In handoff mode an unknown user may need them too. */
static bool needs_rebuilt_files(const struct package_snapshot *snapshot,
                                const struct patch_snapshot *patch)
{
    if (!snapshot->direct && plan_select_target(snapshot, nullptr) == patch)
        return true;
    FOR_EACH (user, &snapshot->users) {
        /* In direct mode, only for the retry of a failed staging. */
        if (plan_select_target(snapshot, user) == patch &&
            (!snapshot->direct || (user->failure && user->presence == APP_PRESENT)))
            return true;
    }
    return false;
}

struct action plan_select_action(const struct package_snapshot *snapshot)
{
    for (size_t i = 0; snapshot->direct && i < snapshot->users.count; i++) {
        struct action action = select_user_action(snapshot, &snapshot->users.items[i]);
        if (action.kind != ACTION_NONE)
            return action;
    }
    FOR_EACH (patch, &snapshot->patches)
        if (!snapshot->direct && !patch->rebuilt && !patch->failure && patch->has_payload &&
            needs_rebuilt_files(snapshot, patch))
            return (struct action){ACTION_REBUILD, patch, nullptr};
    FOR_EACH (patch, &snapshot->patches) {
        if (patch->cached && !(patch->rebuilt && needs_rebuilt_files(snapshot, patch)))
            return (struct action){ACTION_DISCARD, patch, nullptr};
    }
    return (struct action){.kind = *snapshot->orphaned_cache_entry ? ACTION_DISCARD : ACTION_NONE};
}

static bool is_same_build(const Patchd__Patch *a, const Patchd__Patch *b)
{
    return a->version_code == b->version_code &&
           manifest_matches_apk(a->apks[0], b->apks[0]->identity, b->apks[0]->build_identity);
}

/* Whether every user can run `newer` instead of `patch`. */
static bool can_replace(const struct package_snapshot *snapshot, const struct patch_snapshot *newer,
                        const struct patch_snapshot *patch)
{
    if (!newer->has_payload || plan_is_withdrawn(newer) || newer->key_status != KEY_TRUSTED ||
        newer->failure || !is_in_rollout(newer) || !is_same_build(newer->manifest, patch->manifest))
        return false;
    if (plan_check_compatible(snapshot, patch->manifest, IGNORE_ERROR) &&
        !plan_check_compatible(snapshot, newer->manifest, IGNORE_ERROR))
        return false;
    FOR_EACH (user, &snapshot->users)
        if (is_blocked(user, newer->number))
            return false;
    return true;
}

bool plan_needs_payload(const struct package_snapshot *snapshot, const struct patch_snapshot *patch)
{
    if (plan_is_withdrawn(patch))
        return false;
    FOR_EACH (user, &snapshot->users)
        if (plan_find_staged(snapshot, user, patch->number))
            return true;
    if (snapshot->install && patch->manifest->version_code < snapshot->install->version_code)
        return false;
    size_t replacement_count = 0;
    for (const struct patch_snapshot *newer = snapshot->patches.items; newer < patch; newer++)
        replacement_count += can_replace(snapshot, newer, patch);
    /* Keep the two newest usable patches for each build. */
    return replacement_count < 2;
}

void plan_merge_health(const Patchd__Health *known, const Patchd__Health *observed,
                       struct health *merged)
{
    health_init(merged, observed);
    for (size_t i = 0; known && i < known->n_patches; i++) {
        const Patchd__PatchHealth *ours = known->patches[i];
        const Patchd__PatchHealth *theirs = health_find_patch(&merged->message, ours->number);
        bool current = theirs && theirs->unblock_generation == ours->unblock_generation;
        if (ours->blocked && !(current && (ours->block_is_provisional || theirs->blocked))) {
            health_put_patch(merged, ours);
            health_find_or_add_patch(merged, ours->number, ours->unblock_generation)
                ->block_is_provisional = false;
        } else if (!current && ours->unblock_generation) {
            health_find_or_add_patch(merged, ours->number, ours->unblock_generation);
        }
    }
}
