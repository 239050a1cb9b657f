/* Translates --dex files from the names of the app's source to those that R8 gave the base. */
#pragma once

#include "pack/diagnostics.h"
#include "pack/request.h"

/* Fills one element of `renamed_dexes` for each of request->dexes, or leaves them all empty if the
 * files already have the base's names. The caller frees the buffers in either case. */
[[nodiscard]] bool rename_loose_dexes(const struct pack_request *request, const char *mapping_path,
                                      struct diagnostics *diagnostics, struct buffer *renamed_dexes,
                                      struct error *error);
