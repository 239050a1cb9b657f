/* The contents of a patched app: the base, overlaid with the files that a bundle rebuilds. */
#pragma once

#include "format/bundle/bundle.h"
#include "instant.pb-c.h"
#include "pack/classes/classes.h"

struct staged_file {
    const Patchd__Output *output;
    Patchd__Role role; /* for a Tinker output, the equivalent role */
    struct span bytes;
    struct zip zip; /* empty unless the file is an archive */
};

struct patched_app {
    const struct build *base;
    ARRAY_OF(struct staged_file) files;
    struct classes classes;
    Patchd__InstantPlan *instant_plan; /* nullptr without an instant part */
};

/* Rebuilds `bundle`, which was parsed from `file` and must outlive `app`. A null `bundle` gives
 * the unpatched base. Call patched_app_close even after a failure. */
[[nodiscard]] bool patched_app_open(struct patched_app *app, const struct build *base,
                                    const struct bundle *bundle, struct span file,
                                    struct error *error);
void patched_app_close(struct patched_app *app);

/* Returns the staged archive of `role` for `apk`, or else the zip of `apk` itself. */
const struct zip *patched_app_get_archive(const struct patched_app *app, const struct apk *apk,
                                          Patchd__Role role);
/* Returns the name that a staged library has in the APK. */
const char *staged_file_get_library_name(const struct staged_file *file);
