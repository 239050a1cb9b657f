/* Codes a dex_layout as differences from the first old file's, so that the decoder can derive the
 * header and the map list. */
#pragma once

#include "codec/dex/item_index.h"
#include "format/dex/writer.h"

/* Sets layout->order to the non-empty sections, sorted by their offsets in `reference`. Sections
 * that `reference` lacks come last. */
void layout_sort_sections(struct dex_layout *layout, const struct dex *reference);
/* Predicts the offset of section order[position] from that of the section before it. */
uint32_t layout_predict_offset(const struct dex_layout *layout, const struct file_index *old,
                               size_t position);
/* Completes a layout that has its `file_size` and the counts of its item sections. `flags` is the
 * byte of enum layout_flag that precedes it in `stream`. Returns false if the layout is invalid. */
[[nodiscard]] bool layout_read(struct dex_layout *layout, unsigned flags,
                               const struct file_index *old, struct cursor *stream);
/* Returns the offset of the section after `section`, or the file size. */
uint32_t layout_get_limit(const struct dex_layout *layout, enum dex_section section);
