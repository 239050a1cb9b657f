/* Rebuilds a dex file, byte for byte, from older dex files and a delta, which
 * docs/formats/dex-codec.md specifies. These functions stay within their buffers for any input. A
 * corrupt input can give a wrong result without an error, so the caller must check the result's
 * hash. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

constexpr int DEX_DELTA_STREAMS = 63;
constexpr int DEX_DELTA_MAX_BASES = 4;

/* Appends to `file` a dex with only the classes that the delta uses from `old_file`. Call it for
 * each old file after the first, in order, before dex_delta_apply. */
[[nodiscard]] bool dex_delta_extract_subset(struct span old_file, struct cursor *streams,
                                            struct buffer *file, struct error *error);

/* `old_files` holds the first old file, then the subsets. Writes all `new_size` bytes. */
[[nodiscard]] bool dex_delta_apply(const struct span *old_files, size_t old_count,
                                   struct cursor *streams, uint8_t *new_file, size_t new_size,
                                   struct error *error);
