/* The state of a new item while its edit steps run. The encoder runs the same steps as the decoder,
 * so that both predict the same references. */
#pragma once

#include "codec/dex/normalized_item.h"

/* All references in it hold new item numbers. */
struct edit_state {
    const struct item_map *map;
    enum dex_section section;
    struct normalized_item base_item;            /* the initial copy source */
    struct normalized_item other_item;           /* the old item that a seek selected */
    struct normalized_item result;               /* the caller appends its references */
    const struct normalized_item *copy_source;   /* &base_item or &other_item */
    uint32_t position;                           /* in the copy source's masked bytes */
    uint32_t last_old_item;                      /* last read into base_item or other_item */
    ARRAY_OF(struct item_reference) predictions; /* copied references, at offsets in `result` */
    size_t next_prediction;
    struct code_byte_classifier classifier; /* of `result` */
    bool registers_shifted;
};

void edit_init_state(struct edit_state *state, const struct item_map *map,
                     enum dex_section section);
void edit_free_state(struct edit_state *state);
/* Fails if any allocation failed since edit_init_state. */
[[nodiscard]] bool edit_check_state(const struct edit_state *state, struct error *error);

/* Starts an item. `base_item` is an old item, or NO_ITEM for the previous result. */
void edit_start_item(struct edit_state *state, uint32_t base_item);
/* Whether an old item exists and is small enough to be selected as the copy source. */
bool edit_can_select_source(const struct item_index *old, enum dex_section section, uint32_t item);
/* Returns the predicted reference at `offset` in the result, or null. Offsets must ascend. */
const struct item_reference *edit_get_prediction(struct edit_state *state, size_t offset,
                                                 uint32_t target);

/* The steps return false for invalid arguments, which the encoder never passes. */

/* Sets the copy source to an old item, or to the base item for NO_ITEM. */
bool edit_select_source(struct edit_state *state, uint32_t item);
/* Applies code_shift_registers to the base item. Valid only for code, and once for each item. */
bool edit_shift_registers(struct edit_state *state, uint8_t first, uint8_t shift);
/* Appends the copy source's next `size` bytes to result.storage. */
bool edit_copy_bytes(struct edit_state *state, uint64_t size);
