/* The correspondence between old and new items: the old item that each new item is derived from
 * (its source), and the new item that a reference to each old item becomes. */
#pragma once

#include "codec/dex/item_index.h"

/* `count` new items whose sources are consecutive items of one file, starting at `source`; or, if
 * `source` is NO_ITEM, added items. */
struct run {
    uint32_t source, count;
};

struct section_map {
    unsigned flags;            /* enum section_flag */
    uint32_t count;            /* of new items */
    ARRAY_OF(struct run) runs; /* all new items, in order */
    ARRAY_OF(uint32_t) added;  /* the new items without a source, ascending */
    uint32_t *new_items;       /* by old item: what references to it become, or NO_ITEM */
};

/* Initialize `old`, `arena` and `flags`, and zero the rest. */
struct item_map {
    const struct item_index *old;
    struct arena *arena;
    unsigned flags; /* enum file_flag */
    struct section_map sections[ITEM_SECTIONS];
};

/* Maps every old item of the section to NO_ITEM. Returns false if memory ran out. */
[[nodiscard]] bool item_map_init_section(struct item_map *map, enum dex_section section);
/* Appends `count` new items as struct run describes them, though they may span files. Returns false
 * if a source does not exist or is already used. An allocation failure is left in the arrays. */
bool item_map_append_items(struct item_map *map, enum dex_section section, uint32_t source,
                           uint32_t count);
/* Gives the string data the same sources as the string ids, for FILE_STRINGS_IN_ORDER. */
[[nodiscard]] bool item_map_copy_string_sources(struct item_map *map, struct error *error);
/* Reads the map of a section whose `flags` are set. Fails if it has over `max_count` new items. */
[[nodiscard]] bool item_map_read_section(struct item_map *map, enum dex_section section,
                                         struct cursor *streams, size_t max_count,
                                         struct error *error);
void item_map_free(struct item_map *map);

static inline uint32_t item_map_get_new_item(const struct item_map *map, enum dex_section section,
                                             uint32_t old_item)
{
    return old_item == NO_ITEM ? NO_ITEM : map->sections[section].new_items[old_item];
}
