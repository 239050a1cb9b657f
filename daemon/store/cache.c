#include "store/cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/deadline.h"
#include "base/text.h"
#include "staging/tree.h"

const char *cache_get_path(const char *package, uint64_t number, char path[DEVICE_PATH_SIZE])
{
    text_format(path, DEVICE_PATH_SIZE, CACHE_DIRECTORY "/%s/%" PRIu64, package, number);
    return path;
}

void cache_create(void)
{
    /* Handoff mode cannot delete the files of an interrupted rebuild that direct mode left. */
    struct stat status;
    if (geteuid() && lstat(CACHE_DIRECTORY, &status) == 0 && status.st_uid != geteuid() &&
        rmdir(CACHE_DIRECTORY)) {
        char path[DEVICE_PATH_SIZE];
        text_format(path, sizeof path, CACHE_DIRECTORY ".%" PRIu64, (uint64_t)status.st_ino);
        rename(CACHE_DIRECTORY, path);
    }
    mkdir(CACHE_DIRECTORY, 0700);
}

bool cache_record_matches(const Patchd__Record *record, const Patchd__Install *install,
                          uint64_t number)
{
    return record && install && record_matches_apks(record, install->stamps, install->n_stamps) &&
           record->n_patches == 1 && record->patches[0]->number == number;
}

static void load_rebuilt(int parent, const char *name, const Patchd__Install *install,
                         struct patch_snapshot *patch)
{
    CLEANUP(file_close) int directory =
        tree_open_directory(parent, name, TREE_EXISTING, IGNORE_ERROR);
    Patchd__Record *record = directory < 0 ? nullptr : record_read(directory);
    patch->cached = true;
    if (cache_record_matches(record, install, patch->number))
        patch->rebuilt = record;
    else
        message_free(record);
}

void cache_load(struct package_snapshot *snapshot)
{
    char path[DEVICE_PATH_SIZE];
    text_format(path, sizeof path, CACHE_DIRECTORY "/%s", snapshot->package);
    DIR *listing = opendir(path);
    if (!listing)
        return;
    for (const char *name; (name = tree_read_name(listing));) {
        uint64_t number;
        bool is_number = *name != '0' && text_to_number(name, UINT64_MAX, &number);
        struct patch_snapshot *patch = is_number ? snapshot_find_patch(snapshot, number) : nullptr;
        if (patch) {
            load_rebuilt(dirfd(listing), name, snapshot->install, patch);
            continue;
        }
        /* Another bundle may be pushed under this number before a worker removes the files. */
        if (is_number)
            cache_invalidate(snapshot->package, number);
        text_format(snapshot->orphaned_cache_entry, sizeof snapshot->orphaned_cache_entry, "%s",
                    name);
    }
    closedir(listing);
}

int cache_open_file(const char *directory, const char *path, struct error *error)
{
    char relative_path[DEVICE_PATH_SIZE];
    text_format(relative_path, sizeof relative_path, CACHE_FILES "/%s", path);
    uint64_t size;
    CLEANUP(file_close) int root = tree_open_directory(AT_FDCWD, directory, TREE_EXISTING, error);
    int fd = root < 0 ? -1 : tree_open_file(root, relative_path, &size, error);
    if (fd < 0 && error->code != ERROR_SYSTEM)
        error_set(error, ERROR_MALFORMED, "the rebuilt %s is missing", path);
    return fd;
}

void cache_invalidate(const char *package, uint64_t number)
{
    char path[DEVICE_PATH_SIZE];
    cache_get_path(package, number, path);
    text_append(path, sizeof path, "/" RECORD_FILE);
    unlink(path);
}

bool cache_remove(const char *directory)
{
    char path[DEVICE_PATH_SIZE];
    /* The record goes first, so that it never lists a deleted file. */
    text_format(path, sizeof path, "%s/" RECORD_FILE, directory);
    unlink(path);
    bool removed = tree_remove(AT_FDCWD, directory, NO_DEADLINE);
    path[strrchr(directory, '/') - directory] = 0;
    rmdir(path);
    return removed;
}
