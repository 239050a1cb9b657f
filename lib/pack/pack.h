/* Builds a bundle from a base and a fix. docs/packing.md describes the inputs and the refusals. */
#pragma once

#include "pack/diagnostics.h"
#include "pack/request.h"

/* Writes an unsigned bundle to `file`, and verifies that it rebuilds from the base. The output is
 * deterministic. */
[[nodiscard]] bool pack(const struct pack_request *request, struct diagnostics *diagnostics,
                        struct buffer *file, struct error *error);
