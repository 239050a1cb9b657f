/* Rebuilt patches. cache/<package>/<number>/ holds files/, and a record once they are complete. */
#pragma once

#include "plan/snapshot.h"

#define CACHE_DIRECTORY STORE_DIRECTORY "/cache"
#define CACHE_FILES "files"

/* Returns `path`. */
const char *cache_get_path(const char *package, uint64_t number, char path[DEVICE_PATH_SIZE]);
/* Whether `record` lists only patch `number`, for `install`. Either pointer may be nullptr. */
bool cache_record_matches(const Patchd__Record *record, const Patchd__Install *install,
                          uint64_t number);
/* Creates the cache directory, replacing one that another uid owns. */
void cache_create(void);
/* Sets each patch's `cached` and `rebuilt`, and snapshot->orphaned_cache_entry. */
void cache_load(struct package_snapshot *snapshot);
/* Returns a read-only descriptor, or -1. `directory` is from cache_get_path. */
[[nodiscard]] int cache_open_file(const char *directory, const char *path, struct error *error);
/* Deletes the patch's record, so that it is rebuilt when it is next needed. */
void cache_invalidate(const char *package, uint64_t number);
/* Removes a patch's directory, and its package's if that is then empty. */
bool cache_remove(const char *directory);
