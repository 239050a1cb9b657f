/* Maps one build of an app into memory: an APK, or a directory with a base APK and its splits. */
#pragma once

#include "format/apk/apk.h"

struct build {
    struct apk *apks; /* the base first, then the splits by name */
    size_t count;
    const char *path; /* owned by the caller */
};

/* Fails unless the APKs have one package, one version code and distinct split names, and include
 * a base APK. Call build_close even after a failure. */
[[nodiscard]] bool build_open(const char *path, struct build *build, struct error *error);
/* Like build_open, for a single APK that may be a split. */
[[nodiscard]] bool build_open_apk(const char *path, struct build *build, struct error *error);
void build_close(struct build *build);
/* Returns the APK of `split`, which is "" for the base APK, or nullptr. */
const struct apk *build_find_apk(const struct build *build, const char *split);
