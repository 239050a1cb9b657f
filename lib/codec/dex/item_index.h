/* Numbers the items of dex files, and converts between item numbers and offsets. A section's items
 * are numbered from 0 in file order, and the numbering continues through the following files. */
#pragma once

#include "codec/dex/arena.h"
#include "codec/dex/format.h"

struct range {
    uint32_t start, end;
};

/* One section of one file. */
struct section_index {
    uint32_t first, count; /* item numbers */
    uint32_t start, end;   /* file offsets */
    /* Data sections only. `offsets` has each item's offset, followed by `end`. buckets[i] is the
     * index in `offsets` of the first item at or after start + (i << shift). */
    uint32_t *offsets, *buckets;
    unsigned shift;
};

struct file_index {
    struct dex dex;
    struct section_index sections[ITEM_SECTIONS];
};

/* Initialize with {}. */
struct item_index {
    struct file_index files[DEX_DELTA_MAX_BASES];
    size_t file_count;
    uint32_t counts[ITEM_SECTIONS]; /* items in all files */
};

/* Every item that gets a number lies within the file, but its contents may be malformed. */
[[nodiscard]] bool item_index_add_file(struct item_index *item_index, const struct dex *dex,
                                       struct arena *arena, struct error *error);
/* Whether string id k points to string data item k, for every k in every file. */
bool item_index_has_ordered_strings(const struct item_index *item_index);

/* Returns the file that contains `item`, which must exist. */
static inline const struct file_index *item_index_find_file(const struct item_index *item_index,
                                                            enum dex_section section, uint32_t item)
{
    const struct file_index *file = item_index->files;
    while (item - file->sections[section].first >= file->sections[section].count)
        file++;
    return file;
}

/* `item` must be in `file`, or one past its last item for the end of the section. */
static inline uint32_t file_index_get_offset(const struct file_index *file,
                                             enum dex_section section, uint32_t item)
{
    const struct section_index *index = &file->sections[section];
    item -= index->first;
    return section < DEX_TABLE_COUNT ? index->start + item * dex_section_formats[section].item_size
                                     : index->offsets[item];
}

/* Returns a cursor over `count` consecutive items and the padding after them. */
static inline struct cursor file_index_get_items(const struct file_index *file,
                                                 enum dex_section section, uint32_t first,
                                                 uint32_t count)
{
    return (struct cursor){.data = file->dex.bytes.data,
                           .size = file_index_get_offset(file, section, first + count),
                           .at = file_index_get_offset(file, section, first)};
}

static inline struct cursor file_index_get_item(const struct file_index *file,
                                                enum dex_section section, uint32_t item)
{
    return file_index_get_items(file, section, item, 1);
}

/* Returns the item that the index or offset `value` refers to in `file`, or NO_ITEM. */
static ALWAYS_INLINE uint32_t file_index_find_item(const struct file_index *file,
                                                   enum dex_section target, uint32_t value)
{
    const struct section_index *index = &file->sections[target];
    if (target < DEX_TABLE_COUNT)
        return value < index->count ? index->first + value : NO_ITEM;
    if (value < index->start || value >= index->end)
        return NO_ITEM;
    uint32_t i = index->buckets[(value - index->start) >> index->shift];
    while (index->offsets[i] < value)
        i++;
    return index->offsets[i] == value ? index->first + i : NO_ITEM;
}
