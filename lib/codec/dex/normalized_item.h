/* An item split into masked bytes and references, the form in which items are compared and edited.
 * The masked bytes are the item with each reference replaced by the shortest encoding of zero, so
 * they can still be parsed. Those of a string are its text, without length and NUL. */
#pragma once

#include "codec/dex/item_map.h"
#include "codec/dex/rewrite.h"
#include "format/dex/item.h"

struct item_reference {
    uint32_t offset; /* in the masked bytes */
    uint32_t target; /* a section, or LINE_NUMBERS */
    uint32_t item;   /* an item number or NO_ITEM; the line for LINE_NUMBERS */
};

/* Initialize with {}. */
struct normalized_item {
    struct span masked_bytes; /* in `storage`, or for a string in the dex file */
    struct buffer storage;
    ARRAY_OF(struct item_reference) references; /* by ascending offset */
};

/* Overwrites `normalized` with `item`, which must exist. */
void normalized_read_item(struct normalized_item *normalized, const struct item_index *item_index,
                          enum dex_section section, uint32_t item);
/* Likewise for an old item. Maps its references to new items, and drops those to deleted ones. */
void normalized_read_renumbered(struct normalized_item *normalized, const struct item_map *map,
                                enum dex_section section, uint32_t item);
void normalized_clear(struct normalized_item *normalized);
void normalized_free(struct normalized_item *normalized);
/* Like dex_walk, but also visits a debug item's first line, as a reference to LINE_NUMBERS. */
bool normalized_walk_item(enum dex_section section, struct cursor *cursor, dex_visitor visit,
                          void *context);

/* Whether an allocation failed. */
static inline bool normalized_has_failed(const struct normalized_item *normalized)
{
    return normalized->storage.failed || normalized->references.failed;
}

/* A code item without tries ends with its instructions, so its insns_size is masked too. */
static inline bool has_implied_size(enum dex_section section, struct span masked_bytes)
{
    return section == DEX_CODE && masked_bytes.size >= DEX_CODE_HEADER_SIZE &&
           !load_u16(masked_bytes.data + DEX_CODE_TRIES_OFFSET);
}
