#include "reconcile/device_events.h"

#include "base/names.h"
#include "reconcile/scheduler.h"
#include "staging/tree.h"
#include "store/cache.h"

static bool track_package(struct daemon *daemon, const char *package_name)
{
    struct package_state *package = package_find_or_add(daemon, package_name, IGNORE_ERROR);
    if (package)
        scheduler_run_within(package, 0);
    return package != nullptr;
}

static bool track_cached_packages(struct daemon *daemon)
{
    DIR *listing = opendir(CACHE_DIRECTORY);
    if (!listing)
        return true;
    bool ok = true;
    for (const char *name; (name = tree_read_name(listing));)
        if (name_is_package(name))
            ok &= track_package(daemon, name);
    closedir(listing);
    return ok;
}

/* Tracks each package that has staged or cached files, so that its plan removes those of patches
 * that the database no longer lists. Returns false if it must be called again, as when a user's
 * storage is locked after a database loss. */
static bool discover_packages(void *context)
{
    struct daemon *daemon = context;
    bool is_done = track_cached_packages(daemon);
    if (!daemon->settings.direct)
        return is_done;
    bool may_lack_patches = store_may_lack_patches(daemon->store);
    FOR_EACH (listed, &daemon->device.packages.entries)
        for (size_t i = 0; i < daemon->device.users.count; i++) {
            uint32_t user = daemon->device.users.ids[i];
            if (app_has_record(listed, user))
                is_done &= track_package(daemon, listed->name);
            if (may_lack_patches &&
                app_get_presence(listed, user, CREDENTIAL_PROTECTED) == APP_LOCKED)
                is_done = false;
        }
    return is_done;
}

static void on_reload(void *context, unsigned flags)
{
    const struct daemon *daemon = context;
    for (auto package = daemon->package_states; package; package = package->next) {
        package->apks_may_differ |= (flags & (RELOAD_PACKAGES | RELOAD_APPS)) != 0;
        if (flags == RELOAD_ALL)
            package->checked.count = 0;
        if (flags & RELOAD_KEYS)
            package->job_limiter = (struct rate_limiter){};
        scheduler_run_within(package, DEBOUNCE_MS);
    }
}

static void *find_owner(void *context, const char *package_name)
{
    return package_find(context, package_name);
}

static void on_apk_change(void *owner)
{
    struct package_state *package = owner;
    package->apks_may_differ = true;
    scheduler_run_within(package, DEBOUNCE_MS);
}

static void on_data_change(void *owner, uint32_t user)
{
    scheduler_recheck_user(owner, user);
}

bool device_events_start(struct daemon *daemon, struct error *error)
{
    static const struct watcher_callbacks callbacks = {on_reload, discover_packages, find_owner,
                                                       on_apk_change, on_data_change};
    daemon->watcher =
        (struct watcher){&daemon->device, &daemon->settings, &callbacks, .context = daemon};
    return watcher_start(&daemon->watcher, &daemon->loop, error);
}
