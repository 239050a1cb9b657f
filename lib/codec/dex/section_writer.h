/* Writes the item sections of a new dex, by renumbering old items and applying edits. */
#pragma once

#include "codec/dex/renumber.h"

/* Writes one section within `range`, and sets range->end to its end; later bytes of the range may
 * be overwritten. The data sections that it refers to must already be written. `streams` may be
 * null if the section has no edits. */
[[nodiscard]] bool section_write_items(const struct renumbering *renumbering,
                                       enum dex_section section, struct cursor *streams,
                                       uint8_t *file, struct range *range, struct error *error);
/* Does that for all sections, in parallel where the delta allows. `ranges` must not overlap. */
[[nodiscard]] bool section_write_all(const struct item_map *map, struct cursor *streams,
                                     uint8_t *file, struct range ranges[ITEM_SECTIONS],
                                     struct error *error);
