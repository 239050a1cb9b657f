#include "device/watcher.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/file.h"
#include "base/names.h"
#include "base/text.h"
#include "common/log.h"
#include "staging/record.h"

constexpr int ENTRY_EVENTS = IN_CREATE | IN_DELETE | IN_MOVE;
constexpr int REWRITE_EVENTS = IN_CLOSE_WRITE | IN_DELETE | IN_MOVE;

enum watch_kind {
    WATCH_ANCESTOR, /* of a directory that does not exist yet */
    WATCH_CONFIG,
    WATCH_PACKAGE_LIST,
    WATCH_APPS,
    WATCH_USERS,
    WATCH_USER,
    WATCH_APKS,
    WATCH_APP_DATA,
    WATCH_TINKER,
};

/* uv_fs_event is unsuitable: it follows symlinks and reports every write in a directory. */
static const uint32_t masks[] = {
    [WATCH_ANCESTOR] = IN_CREATE | IN_MOVED_TO,
    [WATCH_CONFIG] = REWRITE_EVENTS | IN_DELETE_SELF | IN_MOVE_SELF,
    [WATCH_PACKAGE_LIST] = IN_CLOSE_WRITE | IN_MOVED_TO,
    [WATCH_APPS] = ENTRY_EVENTS,
    [WATCH_USERS] = ENTRY_EVENTS | IN_ATTRIB,
    [WATCH_USER] = ENTRY_EVENTS | IN_ATTRIB,
    [WATCH_APKS] = REWRITE_EVENTS | IN_DELETE_SELF,
    [WATCH_APP_DATA] = ENTRY_EVENTS | IN_DONT_FOLLOW,
    [WATCH_TINKER] = REWRITE_EVENTS | IN_DONT_FOLLOW,
};

struct watch {
    int descriptor;
    enum watch_kind kind;
    uint32_t user;
    void *owner;
};

/* Only in failed_reloads: the discover_packages callback returned false. */
constexpr unsigned RELOAD_STAGED_PACKAGES = 16;
constexpr uint64_t FIRST_RELOAD_RETRY_MS = 250;
constexpr size_t MAX_RELOAD_DOUBLINGS = 7;

static void remove_watch(struct watcher *watcher, struct watch *watch)
{
    inotify_rm_watch(watcher->inotify, watch->descriptor);
    *watch = watcher->watches.items[--watcher->watches.count];
}

static bool add_watch(struct watcher *watcher, const char *path, struct watch new_watch)
{
    new_watch.descriptor =
        inotify_add_watch(watcher->inotify, path, masks[new_watch.kind] | IN_ONLYDIR);
    if (new_watch.descriptor < 0) {
        if (errno == ENOSPC && !watcher->out_of_watches)
            log_warning("cannot watch %s: raise fs.inotify.max_user_watches", path);
        watcher->out_of_watches |= errno == ENOSPC;
        return false;
    }
    bool is_known = false;
    for (size_t i = watcher->watches.count; i-- > 0;) {
        struct watch *old_watch = &watcher->watches.items[i];
        if (old_watch->descriptor == new_watch.descriptor) {
            *old_watch = new_watch;
            is_known = true;
        } else if (new_watch.owner && old_watch->owner == new_watch.owner &&
                   old_watch->kind == new_watch.kind && old_watch->user == new_watch.user) {
            /* One watch per owner, kind and user, or an app could exhaust them by renaming. */
            remove_watch(watcher, old_watch);
        }
    }
    if (!is_known)
        array_push(&watcher->watches, new_watch);
    return true;
}

static void watch_path_or_ancestor(struct watcher *watcher, const char *directory,
                                   enum watch_kind kind)
{
    char path[DEVICE_PATH_SIZE];
    text_format(path, sizeof path, "./%s", directory);
    while (!add_watch(watcher, path, (struct watch){.kind = kind}) && errno == ENOENT &&
           strchr(path, '/')) {
        *strrchr(path, '/') = 0;
        kind = WATCH_ANCESTOR;
    }
}

static void watch_volume(struct watcher *watcher, const char *volume)
{
    char path[DEVICE_PATH_SIZE];
    text_format(path, sizeof path, "%s/app", volume);
    watch_path_or_ancestor(watcher, path, WATCH_APPS);
    if (!watcher->settings->direct && !text_equal(volume, "data"))
        return;
    for (enum storage storage = CREDENTIAL_PROTECTED; storage <= DEVICE_PROTECTED; storage++) {
        watch_path_or_ancestor(watcher, storage_get_root(volume, storage, path), WATCH_USERS);
        for (size_t i = 0; watcher->settings->direct && i < watcher->device->users.count; i++) {
            uint32_t user = watcher->device->users.ids[i];
            /* The watch on device-protected storage reports the same installs and removals. */
            if (polling_may_apply(user, storage))
                continue;
            storage_get_root(volume, storage, path);
            text_append(path, sizeof path, "/%" PRIu32, user);
            add_watch(watcher, path, (struct watch){.kind = WATCH_USER, .user = user});
        }
    }
}

static void watch_device(struct watcher *watcher)
{
    watch_path_or_ancestor(watcher, watcher->settings->config, WATCH_CONFIG);
    watch_path_or_ancestor(watcher, PACKAGES_DIRECTORY, WATCH_PACKAGE_LIST);
    watch_volume(watcher, "data");
    FOR_EACH (package, &watcher->device->packages.entries)
        if (!text_equal(package->volume, "data"))
            watch_volume(watcher, package->volume);
}

void watcher_add_apks(struct watcher *watcher, void *owner, const char *base_apk)
{
    char path[DEVICE_PATH_SIZE];
    text_format(path, sizeof path, "%.*s", (int)(strrchr(base_apk, '/') - base_apk), base_apk);
    add_watch(watcher, path, (struct watch){.kind = WATCH_APKS, .owner = owner});
}

void watcher_add_app_data(struct watcher *watcher, void *owner, const struct listed_package *listed,
                          uint32_t user, enum storage storage)
{
    if (polling_is_required(listed, user, storage))
        return;
    char path[DEVICE_PATH_SIZE];
    struct watch watch = {.kind = WATCH_APP_DATA, .user = user, .owner = owner};
    add_watch(watcher, app_get_data_directory(listed, user, storage, path), watch);
    text_append(path, sizeof path, "/" TINKER_DIRECTORY);
    watch.kind = WATCH_TINKER;
    add_watch(watcher, path, watch);
}

void watcher_remove_owner(struct watcher *watcher, const void *owner)
{
    for (size_t i = watcher->watches.count; i-- > 0;)
        if (watcher->watches.items[i].owner == owner)
            remove_watch(watcher, &watcher->watches.items[i]);
}

/* These three return false after a read error that is to be retried. */
static bool load_keys(struct watcher *watcher)
{
    char path[DEVICE_PATH_SIZE];
    bool ok = trust_load(&watcher->device->trust,
                         settings_get_config_path(watcher->settings, TRUSTED_KEYS_FILE, path));
    if (watcher->device->trust.error.code && (ok || !(watcher->failed_reloads & RELOAD_KEYS)))
        log_warning("%s", watcher->device->trust.error.message);
    if (ok && !watcher->device->trust.grants.count)
        log_warning("no key is trusted, so nothing will be accepted or run");
    return ok;
}

static bool load_packages(struct watcher *watcher)
{
    if (package_list_load(&watcher->device->packages, PACKAGES_DIRECTORY "/" PACKAGES_FILE,
                          &watcher->device->packages_error))
        watcher->device->packages_error.code = ERROR_NONE;
    else if (!(watcher->failed_reloads & RELOAD_PACKAGES))
        log_warning("%s", watcher->device->packages_error.message);
    return !is_transient_read_error(&watcher->device->packages_error);
}

static bool load_users(struct watcher *watcher)
{
    struct error error;
    watcher->device->users_known = users_load(&watcher->device->users, &error);
    return watcher->device->users_known || !is_transient_read_error(&error);
}

static void reload_device(struct watcher *watcher, unsigned flags);

static void on_reload_timer(uv_timer_t *timer)
{
    struct watcher *watcher = timer->data;
    watcher->reload_attempt_count++;
    if (watcher->failed_reloads & RELOAD_ALL)
        reload_device(watcher, watcher->failed_reloads & RELOAD_ALL);
    if (watcher->failed_reloads & RELOAD_STAGED_PACKAGES)
        watcher_discover_packages(watcher);
}

/* Records the result of one kind of reload, and schedules a retry with exponential backoff. */
static void set_reload_result(struct watcher *watcher, unsigned kind, bool ok)
{
    bool is_new_failure = !ok && !(watcher->failed_reloads & kind);
    watcher->failed_reloads = ok ? watcher->failed_reloads & ~kind : watcher->failed_reloads | kind;
    if (is_new_failure)
        watcher->reload_attempt_count = 0;
    size_t doublings = min_size(watcher->reload_attempt_count, MAX_RELOAD_DOUBLINGS);
    if (!watcher->failed_reloads)
        uv_timer_stop(&watcher->reload_timer);
    else if (is_new_failure || !uv_is_active((uv_handle_t *)&watcher->reload_timer))
        uv_timer_start(&watcher->reload_timer, on_reload_timer, FIRST_RELOAD_RETRY_MS << doublings,
                       0);
}

void watcher_discover_packages(struct watcher *watcher)
{
    set_reload_result(watcher, RELOAD_STAGED_PACKAGES,
                      watcher->callbacks->discover_packages(watcher->context));
}

static void reload_device(struct watcher *watcher, unsigned flags)
{
    /* Watch before reading, so that no change is missed, and again afterwards, for the volumes and
     * users that were just read. */
    watch_device(watcher);
    bool had_packages = watcher->device->packages.entries.count;
    if (flags & RELOAD_KEYS)
        set_reload_result(watcher, RELOAD_KEYS, load_keys(watcher));
    if (flags & RELOAD_PACKAGES)
        set_reload_result(watcher, RELOAD_PACKAGES, load_packages(watcher));
    if (flags & RELOAD_USERS)
        set_reload_result(watcher, RELOAD_USERS, load_users(watcher));
    if (flags & RELOAD_USERS || !had_packages)
        watcher_discover_packages(watcher);
    watch_device(watcher);
    if (flags & (RELOAD_PACKAGES | RELOAD_APPS))
        apk_index_invalidate(&watcher->device->apk_index);
    watcher->callbacks->on_reload(watcher->context, flags);
}

static bool is_state_entry(const char *name)
{
    return text_equal(name, RECORD_FILE) || text_equal(name, "patch_meta.info") ||
           text_equal(name, "patch.info") || name_is_patch_directory(name);
}

static unsigned handle_event(struct watcher *watcher, const struct watch *watch, const char *name)
{
    void *owner = watch->owner;
    switch (watch->kind) {
    case WATCH_ANCESTOR:
        return RELOAD_ALL;
    case WATCH_CONFIG:
        return RELOAD_KEYS;
    case WATCH_PACKAGE_LIST:
        return text_equal(name, PACKAGES_FILE) ? RELOAD_PACKAGES : 0;
    case WATCH_APPS:
        return RELOAD_APPS;
    case WATCH_USERS:
        return RELOAD_USERS;
    case WATCH_USER:
        owner = watcher->callbacks->find_owner(watcher->context, name);
        break;
    case WATCH_APKS:
        watcher->callbacks->on_apk_change(owner);
        return 0;
    case WATCH_APP_DATA:
        owner = text_equal(name, TINKER_DIRECTORY) ? owner : nullptr;
        break;
    case WATCH_TINKER:
        owner = is_state_entry(name) ? owner : nullptr;
        break;
    }
    if (owner)
        watcher->callbacks->on_data_change(owner, watch->user);
    return 0;
}

static unsigned dispatch_event(struct watcher *watcher, const struct inotify_event *event)
{
    if (event->mask & IN_Q_OVERFLOW)
        return RELOAD_ALL;
    FOR_EACH (entry, &watcher->watches) {
        if (entry->descriptor != event->wd)
            continue;
        struct watch watch = *entry;
        if (event->mask & IN_IGNORED)
            remove_watch(watcher, entry);
        return handle_event(watcher, &watch, event->len ? event->name : "");
    }
    return 0;
}

void watcher_handle_events(struct watcher *watcher)
{
    /* Read only once, so that an app that generates events endlessly cannot block the loop. */
    alignas(struct inotify_event) char events[8192];
    ssize_t size = read(watcher->inotify, events, sizeof events);
    unsigned flags = 0;
    for (ssize_t offset = 0; offset < size;) {
        const struct inotify_event *event = (const struct inotify_event *)(events + offset);
        flags |= dispatch_event(watcher, event);
        offset += (ssize_t)(sizeof *event + event->len);
    }
    if (flags)
        reload_device(watcher, flags);
}

static void on_events(uv_poll_t *poll, int, int)
{
    watcher_handle_events(poll->data);
}

bool watcher_start(struct watcher *watcher, uv_loop_t *loop, struct error *error)
{
    watcher->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (watcher->inotify < 0 || uv_poll_init(loop, &watcher->inotify_poll, watcher->inotify))
        return FAIL_ERRNO(error, "cannot watch the device");
    watcher->inotify_poll.data = watcher;
    uv_poll_start(&watcher->inotify_poll, UV_READABLE, on_events);
    uv_timer_init(loop, &watcher->reload_timer);
    watcher->reload_timer.data = watcher;
    reload_device(watcher, RELOAD_ALL);
    return true;
}

void watcher_stop(struct watcher *watcher)
{
    uv_close((uv_handle_t *)&watcher->inotify_poll, nullptr);
    uv_close((uv_handle_t *)&watcher->reload_timer, nullptr);
    file_close(&watcher->inotify);
    array_free(&watcher->watches);
    apk_index_invalidate(&watcher->device->apk_index);
    package_list_free(&watcher->device->packages);
    trust_free(&watcher->device->trust);
}
