/* Locates installed APKs from names and stat results alone. Only workers open them. */
#pragma once

#include <glob.h>

#include "device/packages.h"
#include "store.pb-c.h"

constexpr int MAX_APK_DIRECTORIES = 8;

/* Every directory under /data/app and its like on adopted storage. Starts as {}. */
struct apk_index {
    glob_t paths;
    bool is_current;
};

/* Makes the next lookup read the directories again. */
void apk_index_invalidate(struct apk_index *index);
/* Writes the package's directories and returns their count: several during an update, 0 if it is
 * only preinstalled. The strings are valid until apk_index_invalidate. */
size_t apk_index_find(struct apk_index *index, const char *package,
                      char *directories[MAX_APK_DIRECTORIES]);

/* Returns a hash that changes when a probe's result may change. `install` may be nullptr. */
uint64_t apk_index_get_signature(struct apk_index *index, const struct listed_package *listed,
                                 const Patchd__Install *install);
