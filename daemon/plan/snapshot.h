/* The plan's input for one package: its state in the store, its keys, its installed build, and each
 * user's last observed record. Loaded again for each decision. */
#pragma once

#include <limits.h>

#include "device/users.h"
#include "format/bundle/key.h"
#include "staging/health.h"
#include "store.pb-c.h"

enum key_status { KEY_TRUSTED, KEY_REMOVED, KEY_RETIRED };

struct patch_snapshot {
    uint64_t number;
    /* The manifest without its recipe and hashes; nullptr if only a revoke is known. */
    Patchd__Patch *manifest;
    struct public_key key;
    enum key_status key_status;
    bool has_payload;
    bool revoked;
    unsigned percent;
    unsigned bucket; /* 0 to 99; the rollout includes this device if bucket < percent */
    bool adopted;    /* it was staged while in the rollout */
    bool cached;     /* the cache has a directory for it */
    /* Its rebuilt files, if they are for the installed build; else nullptr. */
    Patchd__Record *rebuilt;
    const char *failure; /* the rebuild error until the retry is due, or nullptr */
};

struct user_snapshot {
    uint32_t id;
    enum presence presence;
    bool checked; /* its directory was staged or checked after its last change */
    /* Its directory has a record file. Set only if staging failed or no patch is stored. */
    bool has_record_file;
    Patchd__UserState *state;
    const char *failure; /* the staging error until the retry is due, or nullptr */
};

struct package_snapshot {
    const char *package;
    bool direct;
    unsigned sdk;
    bool disabled;
    const struct listed_package *listed;     /* nullptr if it is not installed */
    const char *confined_domain;             /* nullptr if it may load patched libraries */
    Patchd__Install *install;                /* nullptr if its APK is not known */
    const char *install_failure;             /* the probe error, or nullptr */
    ARRAY_OF(struct patch_snapshot) patches; /* highest number first */
    ARRAY_OF(struct user_snapshot) users;    /* at most MAX_USERS, by id */
    char orphaned_cache_entry[NAME_MAX + 1]; /* one that belongs to no stored patch, or "" */
};

void snapshot_free(struct package_snapshot *snapshot);
/* Whether any patch is stored or staged. */
bool snapshot_has_patches(const struct package_snapshot *snapshot);
struct patch_snapshot *snapshot_find_patch(const struct package_snapshot *snapshot,
                                           uint64_t number);
/* Returns nullptr for an unknown user. */
const struct user_snapshot *snapshot_find_user(const struct package_snapshot *snapshot,
                                               uint32_t id);
/* These return nullptr if `user` is nullptr or has no such message. */
const Patchd__Record *snapshot_get_record(const struct user_snapshot *user);
const Patchd__Health *snapshot_get_health(const struct user_snapshot *user);
