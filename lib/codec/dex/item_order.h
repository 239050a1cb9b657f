/* Predicts the order in which a compiler would write a section's old items into the new file. */
#pragma once

#include "codec/dex/item_map.h"

/* Both arrays have one element for each old item. */
struct item_order {
    uint32_t *items; /* in the predicted order; those that appear to be deleted come last */
    /* By old item: for an id of a secondary old file, the earlier item that it duplicates; else
     * NO_ITEM. Null for data sections. */
    uint32_t *originals;
};

/* Needs the maps of all lower-numbered sections. Returns false if memory ran out. */
[[nodiscard]] bool item_order_predict(const struct item_map *map, enum dex_section section,
                                      enum order order, struct arena *arena,
                                      struct item_order *item_order);
/* Maps each duplicate that is not a source like its original. Call once the sources are known. */
void item_order_map_duplicates(struct item_map *map, enum dex_section section,
                               struct item_order item_order);
