/* Keeps a struct device up to date through inotify, and reports changes through callbacks. */
#pragma once

#include <uv.h>

#include "common/settings.h"
#include "device/apk_index.h"
#include "device/trust.h"
#include "device/users.h"

/* The device's files, as last read. */
struct device {
    struct trust trust;
    struct package_list packages;
    struct error packages_error;
    struct apk_index apk_index;
    struct users users;
    bool users_known;
};

enum reload_flags {
    RELOAD_KEYS = 1,
    RELOAD_PACKAGES = 2,
    RELOAD_APPS = 4,
    RELOAD_USERS = 8,
    RELOAD_ALL = 15
};

/* An `owner` is the caller's object for one package. */
struct watcher_callbacks {
    void (*on_reload)(void *context, unsigned flags);
    /* Returns false to be called again, with exponential backoff. */
    bool (*discover_packages)(void *context);
    void *(*find_owner)(void *context, const char *package_name); /* may return nullptr */
    void (*on_apk_change)(void *owner);
    void (*on_data_change)(void *owner, uint32_t user);
};

/* The caller sets the first four fields and zeroes the others. */
struct watcher {
    struct device *device;
    const struct settings *settings;
    const struct watcher_callbacks *callbacks;
    void *context;
    int inotify;
    uv_poll_t inotify_poll;
    ARRAY_OF(struct watch) watches;
    bool out_of_watches;
    unsigned failed_reloads; /* RELOAD_ bits that reload_timer retries */
    unsigned reload_attempt_count;
    uv_timer_t reload_timer;
};

/* Loads watcher->device, which watcher_stop frees. */
[[nodiscard]] bool watcher_start(struct watcher *watcher, uv_loop_t *loop, struct error *error);
void watcher_stop(struct watcher *watcher);
/* Calls the discover_packages callback now, and again until it returns true. */
void watcher_discover_packages(struct watcher *watcher);
/* Handles the queued inotify events, so that a request sees the changes that preceded it. */
void watcher_handle_events(struct watcher *watcher);

void watcher_add_apks(struct watcher *watcher, void *owner, const char *base_apk);
void watcher_add_app_data(struct watcher *watcher, void *owner, const struct listed_package *listed,
                          uint32_t user, enum storage storage);
void watcher_remove_owner(struct watcher *watcher, const void *owner);
