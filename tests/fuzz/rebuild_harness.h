/* Helpers for the fuzz targets that rebuild a whole patch. */
#pragma once

#include "format/apk/apk.h"
#include "harness.h"
#include "manifest.pb-c.h"

/* Builds a zip from the next parts: alternating names and contents, up to an empty name. */
struct span fuzz_read_archive(struct cursor *input);

/* Sets the payload's size and hashes in `patch`. Then, if the manifest is valid, rebuilds it for
 * `base` into files and checks them against the returned description. */
bool fuzz_rebuild_patch(Patchd__Patch patch, const struct apk *base, struct span payload,
                        struct error *error);
