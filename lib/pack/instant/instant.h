/* Builds a patch's instant part, which replaces methods in a running app. See docs/instant.md. */
#pragma once

#include "pack/diagnostics.h"
#include "pack/request.h"

/* `fix_path` is a dex file or an .apatch; `mapping_path` is R8's mapping.txt, or nullptr. The
 * result is deterministic. The caller frees the buffers of `part`, even after a failure. */
[[nodiscard]] bool instant_build_part(const struct pack_request *request, const char *fix_path,
                                      const char *mapping_path, struct diagnostics *diagnostics,
                                      struct instant_part *part, struct error *error);
