/* Updates an app's tinker/ directory to the permitted patches: see docs/formats/staging.md. It runs
 * with the app's uid, in the stage worker in direct mode and in libpatchd in handoff mode. */
#pragma once

#include "staging/files.h"

struct staging {
    const Patchd__Record *permitted; /* passes record_is_valid; best patch first */
    struct file_source source;
    /* The patch of `permitted` that is in PREBUILT_DIRECTORY, verified but unsynced; or NULL. */
    const Patchd__StagedPatch *prebuilt;
    enum check check; /* for files that are already staged */
    int64_t deadline; /* for acquiring locks; copying has no timeout */
};

/* Stages the best patch that `source` can supply, one fallback and the provisionally blocked
 * patches, then replaces the record. Returns false if a patch cannot be staged, but replaces the
 * record even then, so that it never lists a patch outside `permitted`. */
NODISCARD bool stage_apply(int tinker, const struct staging *staging, struct error *error);

/* Removes the patches that are neither recorded nor locked, unless `tinker` is locked. */
void stage_collect_garbage(int tinker);

/* Returns a descriptor that prevents the removal of `patch` while it is open, or -1 if the patch
 * fails CHECK_SIZES or is being removed. */
int stage_lock_patch(int tinker, const Patchd__StagedPatch *patch);
