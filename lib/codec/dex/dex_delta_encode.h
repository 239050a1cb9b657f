/* Encodes the deltas that dex_delta.h applies. The output is deterministic. */
#pragma once

#include "codec/dex/dex_delta.h"

/* Fills `selected` with the indices of the candidates that save enough to justify their decoding
 * time, best first; ties go to the earlier candidate. Returns their count, which is 0 if `new_file`
 * is not a dex or no candidate is. */
size_t dex_delta_select_bases(const struct span *candidates, size_t count, struct span new_file,
                              size_t selected[DEX_DELTA_MAX_BASES]);

/* Appends the delta to DEX_DELTA_STREAMS buffers. Fails for a file that it cannot parse. For a file
 * that parses but that no compiler writes (padded LEB128s, dangling references) the delta may not
 * reproduce `new_file`, so the caller must apply it and compare. */
[[nodiscard]] bool dex_delta_encode(const struct span *old_files, size_t old_count,
                                    struct span new_file, struct buffer *streams,
                                    struct error *error);
