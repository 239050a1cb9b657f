/* Searches for a cheap sequence of copies and literals that produces a new item's masked bytes from
 * its base item and the section's other old items. Costs estimate compressed half bits. */
#pragma once

#include "codec/dex/edit_state.h"

/* A range of the new masked bytes. It starts where the previous segment ends. */
struct segment {
    uint32_t end;
    bool literal;
    uint32_t item, position; /* where a copy starts; `item` is NO_ITEM for the base item */
};

typedef ARRAY_OF(uint16_t) symbol_array;

/* Serves one section. Initialize with {}. */
struct edit_search {
    struct arena arena;
    /* Built on first use: the symbols of all old items, the index in them at which each item
     * starts, and a chained hash table of their n-grams. */
    symbol_array old_symbols;
    uint32_t *starts, *heads, *chains;
    unsigned hash_bits;
    symbol_array base_symbols, new_symbols;
    ARRAY_OF(struct path) paths;
    ARRAY_OF(struct segment) segments; /* the result, last segment first */
    uint64_t cost;                     /* of the result */
};

/* Call after edit_start_item. `source` is the old item that the base item equals, or NO_ITEM.
 * Returns false if memory ran out. */
[[nodiscard]] bool edit_search_find_segments(struct edit_search *search,
                                             const struct edit_state *state, uint32_t source,
                                             const struct normalized_item *new_item);
void edit_search_free(struct edit_search *search);
