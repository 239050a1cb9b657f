/* Encodes a dex file with the dex codec, against the base's dex files that may hold its classes. */
#pragma once

#include "pack/encode/base_matcher.h"

/* Inflates those files into matcher->dex_candidates, which all parts share. */
[[nodiscard]] bool dex_part_load_candidates(struct base_matcher *matcher, struct error *error);

/* If the codec can encode `new`, fills `sources` and `delta` and sets `*is_encoded`. Fails only
 * with ERROR_SYSTEM. `sources` needs capacity for DEX_DELTA_MAX_BASES; `match_index` may be
 * NO_MATCH. */
[[nodiscard]] bool dex_part_encode(const struct base_matcher *matcher, size_t match_index,
                                   struct span new, struct delta_sources *sources,
                                   struct delta *delta, bool *is_encoded, struct error *error);
