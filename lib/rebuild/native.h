/* Rebuilds a patch for patchd's own loader, from a Recipe and pools of deltas. */
#pragma once

#include "rebuild/rebuild.h"

/* See rebuild_outputs. */
[[nodiscard]] Patchd__StagedPatch *native_rebuild(const struct rebuild_input *input,
                                                  struct error *error);
/* Adds to sizes->dex, sizes->res and sizes->lib. */
[[nodiscard]] bool native_add_payload_sizes(const Patchd__Patch *patch, struct payload_sizes *sizes,
                                            struct error *error);
