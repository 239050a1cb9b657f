/* Parses packages.list, Android's list of installed packages. */
#pragma once

#include "common/line_reader.h"

#define PACKAGES_DIRECTORY "data/system"
#define PACKAGES_FILE "packages.list"

constexpr int UIDS_PER_USER = 100000;
constexpr int FIRST_APP_ID = 10000;

struct listed_package {
    const char *name;
    uint32_t app_id;
    uint64_t version_code; /* 0 before Android 10 */
    const char *volume;    /* "data", or "mnt/expand/<uuid>" on adopted storage */
    /* Its SELinux domain if stock policy denies it libraries from app data, or nullptr. */
    const char *confined_domain;
};

struct package_list {
    struct line_reader file;
    ARRAY_OF(struct listed_package) entries; /* sorted by name */
};

/* `list` starts as {}. A failure leaves it unchanged: an unreadable or empty file does not mean
 * that every app was uninstalled. */
[[nodiscard]] bool package_list_load(struct package_list *list, const char *path,
                                     struct error *error);
void package_list_free(struct package_list *list);
const struct listed_package *package_list_find(const struct package_list *list, const char *name);

static inline uint32_t package_get_uid(const struct listed_package *package, uint32_t user)
{
    return user * UIDS_PER_USER + package->app_id;
}
