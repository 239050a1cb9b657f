/* Decodes a section's edits: which items differ from their renumbered sources, and how. */
#pragma once

#include "codec/dex/edit_state.h"
#include "codec/dex/reference_coding.h"

struct edit_reader {
    struct edit_state state;
    struct cursor *all_streams;
    struct cursor *streams;   /* the section's, by enum stream_role */
    uint32_t unchanged_count; /* items with a source before the next edited one */
    uint32_t hit_count;       /* correct predictions before the next miss */
    bool failed;
    struct reference_history histories[TARGET_COUNT];
};

void edit_init_reader(struct edit_reader *reader, const struct item_map *map,
                      enum dex_section section, struct cursor *streams);
/* Reloads `unchanged_count`. Call after reading the edited item at which it reached 0. */
void edit_read_gap(struct edit_reader *reader);
/* Runs one item's steps, which leave its masked bytes in state.result. `base_item` is as for
 * edit_start_item. Returns false if a step is invalid or the result exceeds `limit` bytes. */
[[nodiscard]] bool edit_read_masked_bytes(struct edit_reader *reader, uint32_t base_item,
                                          size_t limit);
/* Returns the new item number, or the line, for a reference in those bytes. Call it for each
 * reference in order. Sets `failed` if the item does not exist. */
uint32_t edit_read_reference(struct edit_reader *reader, const struct dex_reference *reference);
