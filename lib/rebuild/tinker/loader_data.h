/* Builds StagedPatch.loader_data for Tinker's loader. */
#pragma once

#include "rebuild/input.h"
#include "tinker.pb-c.h"

/* Appends a serialized TinkerStaging. Its placeholders are the compiled files that the loader
 * requires on this device. It checks only that they are not empty, and only up to Android 9. */
[[nodiscard]] bool tinker_append_loader_data(struct buffer *output,
                                             const struct rebuild_input *input,
                                             const Patchd__TinkerRecipe *recipe,
                                             struct error *error);
