/* Copies old items into the new file and rewrites their references: the decoder's hot path. */
#pragma once

#include "codec/dex/item_map.h"
#include "codec/dex/normalized_item.h"

struct index_map {
    const uint32_t *items; /* by old index; items[0] is readable even if `count` is 0 */
    uint32_t count;
};

/* Lookup tables for the items of one old file. */
struct renumberer {
    const struct renumbering *renumbering;
    const struct file_index *file;
    bool indices_unchanged; /* every id has the same index in the new file */
    struct index_map tables[DEX_TABLE_COUNT];
    /* By opcode, for simple instructions: those of fixed size with at most a 16-bit index in code
     * unit 1. */
    struct index_map operands[256];
    uint8_t sizes[256]; /* in bytes; 0 if the instruction is not simple */
};

struct renumbering {
    const struct item_map *map;
    /* The offset of each new item, for the data sections written so far. */
    uint32_t *offsets[ITEM_SECTIONS];
    bool defers_debug_offsets; /* debug_info_off temporarily holds the item number plus 1 */
    struct renumberer files[DEX_DELTA_MAX_BASES];
};

/* `map` must be complete. Returns false if memory ran out. */
[[nodiscard]] bool renumber_init(struct renumbering *renumbering, const struct item_map *map);

/* Returns the index or offset that refers to the new item `item`; for LINE_NUMBERS, the line. */
static inline uint32_t renumber_get_reference_value(const struct renumbering *renumbering,
                                                    uint32_t target, uint32_t item)
{
    if (target < DEX_TABLE_COUNT || target == LINE_NUMBERS)
        return item;
    if (target == DEX_DEBUG_INFO && renumbering->defers_debug_offsets)
        return item + 1;
    return item == NO_ITEM ? 0 : renumbering->offsets[target][item];
}

/* Whether renumbering leaves the section's items unchanged, so that memcpy suffices. */
bool renumber_is_identity(const struct renumberer *renumberer, enum dex_section section);

/* Writes an old item to `output`, which must hold rewrite_get_max_size bytes. Returns the end of
 * the output, or null if the item is malformed. For a table, `item` may span several items. */
[[nodiscard]] uint8_t *renumber_item(const struct renumberer *renumberer, enum dex_section section,
                                     struct cursor item, uint8_t *output);
