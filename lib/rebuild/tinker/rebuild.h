/* Rebuilds a bundle that wraps a Tinker patch, in the layout that Tinker's loader expects. */
#pragma once

#include "rebuild/rebuild.h"

/* See rebuild_outputs. Writes the libraries of every ABI, because the loader requires them all. */
[[nodiscard]] Patchd__StagedPatch *tinker_rebuild(const struct rebuild_input *input,
                                                  struct error *error);
/* Adds to sizes->dex, sizes->res and sizes->lib. */
[[nodiscard]] bool tinker_add_payload_sizes(const Patchd__Patch *patch, struct payload_sizes *sizes,
                                            struct error *error);
