#include "reconcile/snapshot_loader.h"

#include "plan/plan.h"
#include "store/cache.h"

#define LIBRARY_DOMAINS_FILE "library_domains"

static int compare_user_ids(const void *a, const void *b)
{
    return (int)((const struct user_snapshot *)a)->id - (int)((const struct user_snapshot *)b)->id;
}

static void load_users(const struct daemon *daemon, const struct package_state *package,
                       struct package_snapshot *snapshot)
{
    /* In handoff mode a user is known only after its app has sent a report. */
    for (size_t i = 0; snapshot->direct && snapshot->listed && i < daemon->device.users.count; i++)
        if (!snapshot_find_user(snapshot, daemon->device.users.ids[i]) &&
            snapshot->users.count < MAX_USERS)
            array_push(&snapshot->users, (struct user_snapshot){.id = daemon->device.users.ids[i]});
    array_sort(&snapshot->users, compare_user_ids);
    FOR_EACH (user, &snapshot->users) {
        user->checked = package && users_contain(&package->checked, user->id);
        user->failure = retry_get_message(package, STEP_STAGE, user->id);
        if (!snapshot->listed)
            user->presence = APP_ABSENT;
        else if (snapshot->direct)
            user->presence =
                app_get_presence(snapshot->listed, user->id, plan_select_storage(snapshot, user));
        if (snapshot->direct && snapshot->listed && (user->failure || !snapshot->patches.count))
            user->has_record_file = app_has_record(snapshot->listed, user->id);
    }
}

static bool is_staged_for_any_user(const struct package_snapshot *snapshot, uint64_t number)
{
    FOR_EACH (user, &snapshot->users)
        if (record_find_patch(snapshot_get_record(user), number))
            return true;
    return false;
}

static enum key_status get_key_status(const struct trust *trust,
                                      const struct package_snapshot *snapshot,
                                      const struct signer *signer)
{
    if (signer->is_retired)
        return KEY_RETIRED;
    /* Until trusted_keys has been read once, no patch is withdrawn and no other is staged. */
    bool is_trusted = trust->is_loaded
                          ? trust_allows_package(trust, &signer->key, snapshot->package)
                          : is_staged_for_any_user(snapshot, signer->patch_number);
    return is_trusted ? KEY_TRUSTED : KEY_REMOVED;
}

/* Sets each patch's key to the signer with the best key_status, and the newest among equals. */
static bool select_signers(struct daemon *daemon, struct package_snapshot *snapshot,
                           struct error *error)
{
    static_assert(KEY_TRUSTED < KEY_REMOVED && KEY_REMOVED < KEY_RETIRED);
    FOR_EACH (patch, &snapshot->patches) {
        struct signer signer = {patch->number, patch->key, patch->key_status == KEY_RETIRED};
        patch->key_status = get_key_status(&daemon->device.trust, snapshot, &signer);
    }
    AUTO_FREE signer_array signers = {};
    if (!store_list_signers(daemon->store, snapshot->package, &signers, error))
        return false;
    FOR_EACH (signer, &signers) {
        struct patch_snapshot *patch = snapshot_find_patch(snapshot, signer->patch_number);
        enum key_status key_status = get_key_status(&daemon->device.trust, snapshot, signer);
        if (patch && key_status <= patch->key_status) {
            patch->key = signer->key;
            patch->key_status = key_status;
        }
    }
    return true;
}

bool snapshot_load(struct daemon *daemon, const char *package_name,
                   struct package_snapshot *snapshot, struct error *error)
{
    const struct package_state *package = package_find(daemon, package_name);
    *snapshot = (struct package_snapshot){
        .package = package_name,
        .direct = daemon->settings.direct,
        .sdk = daemon->settings.sdk,
        .listed = package_list_find(&daemon->device.packages, package_name),
        .install_failure = retry_get_message(package, STEP_PROBE, 0),
    };
    if (!store_load_snapshot(daemon->store, snapshot, error) ||
        !select_signers(daemon, snapshot, error))
        return false;
    char path[DEVICE_PATH_SIZE];
    const char *domain = snapshot->listed ? snapshot->listed->confined_domain : nullptr;
    if (domain && !line_reader_find_word(
                      settings_get_config_path(&daemon->settings, LIBRARY_DOMAINS_FILE, path),
                      domain, error)) {
        if (is_transient_read_error(error))
            return false;
        snapshot->confined_domain = domain;
    }
    FOR_EACH (patch, &snapshot->patches)
        patch->failure = retry_get_message(package, STEP_REBUILD, patch->number);
    cache_load(snapshot);
    load_users(daemon, package, snapshot);
    return array_check(&snapshot->users, error);
}
