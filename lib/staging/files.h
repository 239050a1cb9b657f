/* Verifies and copies the files of one patch directory. */
#pragma once

#include "staging/record.h"

enum check { CHECK_SIZES, CHECK_CONTENTS };

/* Supplies the contents of the files to stage. */
struct file_source {
    /* Returns a descriptor for the caller to close, or -1; ERROR_NOT_FOUND if it lacks `patch`. */
    int (*open)(void *context, const Patchd__StagedPatch *patch, const Patchd__StagedFile *file,
                struct error *error);
    void *context;
};

/* Whether each file of `patch` passes `check`. Ignores other files, such as ART's. */
bool files_are_intact(int directory, const Patchd__StagedPatch *patch, enum check check);

/* A device can lose even synced data, so CHECK_CONTENTS is required once per boot. Returns whether
 * files_mark_verified was called in this boot; also true if the boot id is unreadable, in which
 * case the daemon requests the check. */
bool files_are_verified(int tinker);
/* Call when every file in the record has passed CHECK_CONTENTS or has been rewritten. */
void files_mark_verified(int tinker);

/* Creates an empty, read-only file and its ancestors. Returns a writable descriptor, or -1. */
int files_create(int directory, const char *path, struct error *error);

/* Copies in each file that does not pass `check`, read-only, and syncs. A copy that does not match
 * the record is ERROR_MALFORMED. */
NODISCARD bool files_copy_missing(int directory, const Patchd__StagedPatch *patch, enum check check,
                                  const struct file_source *source, struct error *error);

/* Syncs the files of `patch` and their ancestor directories, up to `directory`. */
NODISCARD bool files_sync(int directory, const Patchd__StagedPatch *patch, struct error *error);
