/* Android's users, and each one's data directories. */
#pragma once

#include "device/packages.h"

constexpr int MAX_USERS = 32;

struct users {
    uint32_t ids[MAX_USERS];
    size_t count;
};

/* Leaves `users` unchanged on failure. */
[[nodiscard]] bool users_load(struct users *users, struct error *error);
bool users_contain(const struct users *users, uint32_t id);
/* Does nothing if `id` is already in the set, or the set has MAX_USERS entries. */
void users_add(struct users *users, uint32_t id);
void users_remove(struct users *users, uint32_t id);

enum storage { CREDENTIAL_PROTECTED, DEVICE_PROTECTED };

/* These write and return `path`. The root is the parent of all users, such as data/user_de. */
const char *storage_get_root(const char *volume, enum storage storage, char path[DEVICE_PATH_SIZE]);
const char *app_get_data_directory(const struct listed_package *package, uint32_t user,
                                   enum storage storage, char path[DEVICE_PATH_SIZE]);

enum presence {
    APP_PRESENT,
    APP_LOCKED, /* installed, but its storage cannot be reached until the user unlocks */
    APP_ABSENT,
};

/* Accesses app data, so it is for direct mode only. */
enum presence app_get_presence(const struct listed_package *package, uint32_t user,
                               enum storage storage);
/* Whether either of the data directories has a record of staged patches. For direct mode only. */
bool app_has_record(const struct listed_package *package, uint32_t user);

/* Android can stop a user or work profile and evict its encryption key. An inotify watch would keep
 * the watched directory readable, so such directories are polled instead. */

/* Whether the key of this storage can be evicted. User 0 stays unlocked until shutdown. */
bool polling_may_apply(uint32_t user, enum storage storage);
/* Whether polling_may_apply holds and the data directory is encrypted. */
bool polling_is_required(const struct listed_package *package, uint32_t user, enum storage storage);
/* Returns a value that changes when tinker/ or a state file in it changes. */
uint64_t polling_get_signature(const struct listed_package *package, uint32_t user,
                               enum storage storage);
