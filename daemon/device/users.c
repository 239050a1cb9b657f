#include "device/users.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/stat.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"
#include "staging/record.h"
#include "staging/tree.h"

bool users_contain(const struct users *users, uint32_t id)
{
    for (size_t i = 0; i < users->count; i++)
        if (users->ids[i] == id)
            return true;
    return false;
}

void users_add(struct users *users, uint32_t id)
{
    if (users->count < MAX_USERS && !users_contain(users, id))
        users->ids[users->count++] = id;
}

void users_remove(struct users *users, uint32_t id)
{
    for (size_t i = 0; i < users->count; i++)
        if (users->ids[i] == id)
            users->ids[i] = users->ids[--users->count];
}

static bool list_users(struct users *users, enum storage storage, struct error *error)
{
    char path[DEVICE_PATH_SIZE];
    DIR *listing = opendir(storage_get_root("data", storage, path));
    if (!listing)
        return FAIL_ERRNO(error, "cannot list %s", path);
    for (const char *name; (name = tree_read_name(listing));) {
        uint64_t id;
        if (text_to_number(name, INT32_MAX / UIDS_PER_USER - 1, &id))
            users_add(users, (uint32_t)id);
    }
    closedir(listing);
    return true;
}

bool users_load(struct users *users, struct error *error)
{
    struct users loaded = {};
    bool is_listed = false;
    for (enum storage storage = CREDENTIAL_PROTECTED; storage <= DEVICE_PROTECTED; storage++) {
        if (list_users(&loaded, storage, error))
            is_listed = true;
        else if (is_transient_read_error(error))
            return false;
    }
    if (is_listed)
        *users = loaded;
    return is_listed;
}

const char *storage_get_root(const char *volume, enum storage storage, char path[DEVICE_PATH_SIZE])
{
    text_format(path, DEVICE_PATH_SIZE, "%s/%s", volume,
                storage == DEVICE_PROTECTED ? "user_de" : "user");
    return path;
}

const char *app_get_data_directory(const struct listed_package *package, uint32_t user,
                                   enum storage storage, char path[DEVICE_PATH_SIZE])
{
    storage_get_root(package->volume, storage, path);
    text_append(path, DEVICE_PATH_SIZE, "/%" PRIu32 "/%s", user, package->name);
    return path;
}

enum presence app_get_presence(const struct listed_package *package, uint32_t user,
                               enum storage storage)
{
    char path[DEVICE_PATH_SIZE];
    struct stat status;
    if (lstat(app_get_data_directory(package, user, storage, path), &status) == 0)
        return APP_PRESENT;
    /* installd makes both directories, and names in a locked one are ciphertext. */
    if (storage == CREDENTIAL_PROTECTED &&
        lstat(app_get_data_directory(package, user, DEVICE_PROTECTED, path), &status) == 0)
        return APP_LOCKED;
    return APP_ABSENT;
}

bool app_has_record(const struct listed_package *package, uint32_t user)
{
    for (enum storage storage = CREDENTIAL_PROTECTED; storage <= DEVICE_PROTECTED; storage++) {
        char path[DEVICE_PATH_SIZE];
        app_get_data_directory(package, user, storage, path);
        text_append(path, sizeof path, "/" TINKER_DIRECTORY);
        struct stat status;
        if (lstat(path, &status) || !S_ISDIR(status.st_mode))
            continue;
        text_append(path, sizeof path, "/" RECORD_FILE);
        if (lstat(path, &status) == 0)
            return true;
    }
    return false;
}

bool polling_may_apply(uint32_t user, enum storage storage)
{
    return user && storage == CREDENTIAL_PROTECTED;
}

bool polling_is_required(const struct listed_package *package, uint32_t user, enum storage storage)
{
    char path[DEVICE_PATH_SIZE];
    struct statx status;
    /* Bionic has no wrapper before Android 11. */
    return polling_may_apply(user, storage) &&
           !syscall(SYS_statx, AT_FDCWD, app_get_data_directory(package, user, storage, path),
                    AT_SYMLINK_NOFOLLOW, 0, &status) &&
           status.stx_attributes & STATX_ATTR_ENCRYPTED;
}

uint64_t polling_get_signature(const struct listed_package *package, uint32_t user,
                               enum storage storage)
{
    /* Tinker's loader rewrites its files in place, which leaves the directory's time alone. */
    static const char *const names[] = {"", "/patch_meta.info", "/patch.info"};
    uint64_t signature = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char path[DEVICE_PATH_SIZE];
        app_get_data_directory(package, user, storage, path);
        text_append(path, sizeof path, "/" TINKER_DIRECTORY "%s", names[i]);
        struct stat status;
        if (!lstat(path, &status))
            signature +=
                (uint64_t)status.st_ctim.tv_sec * 1000000000 + (uint64_t)status.st_ctim.tv_nsec;
    }
    return signature;
}
