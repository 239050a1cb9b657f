#include "codec/dex/layout.h"

void layout_sort_sections(struct dex_layout *layout, const struct dex *reference)
{
    struct dex_layout sorted = {};
    for (unsigned section = 0; section < DEX_SECTION_COUNT; section++) {
        struct dex_extent extent = reference->sections[section];
        uint32_t key = extent.count ? extent.offset : UINT32_MAX;
        dex_add_section(&sorted, section,
                        (struct dex_extent){key, layout->sections[section].count});
    }
    memcpy(layout->order, sorted.order, sizeof layout->order);
    layout->section_count = sorted.section_count;
}

static uint32_t predict_size(const struct dex_layout *layout, const struct file_index *old,
                             enum dex_section section)
{
    if (section < DEX_TABLE_COUNT)
        return layout->sections[section].count * dex_section_formats[section].item_size;
    if (section < ITEM_SECTIONS)
        return old->sections[section].end - old->sections[section].start;
    if (section == DEX_HEADER)
        return dex_get_header_size(layout);
    return section == DEX_MAP_LIST ? dex_get_map_size(layout) : 0;
}

uint32_t layout_predict_offset(const struct dex_layout *layout, const struct file_index *old,
                               size_t position)
{
    if (!position)
        return 0;
    enum dex_section previous = layout->order[position - 1];
    uint32_t mask = dex_section_formats[layout->order[position]].alignment - 1U;
    return (layout->sections[previous].offset + predict_size(layout, old, previous) + mask) & ~mask;
}

static bool read_order(struct dex_layout *layout, struct cursor *stream)
{
    for (size_t position = 0; position < layout->section_count; position++) {
        size_t rank = cursor_u8(stream);
        if (rank >= layout->section_count - position)
            return false;
        uint8_t section = layout->order[position + rank];
        memmove(layout->order + position + 1, layout->order + position, rank);
        layout->order[position] = section;
    }
    return true;
}

static bool read_offsets(struct dex_layout *layout, const struct file_index *old,
                         struct cursor *stream)
{
    uint32_t corrections[DEX_SECTION_COUNT];
    read_sparse_list(stream, corrections, layout->section_count);
    uint32_t min_offset = 0;
    for (size_t position = 0; position < layout->section_count; position++) {
        uint32_t offset =
            layout_predict_offset(layout, old, position) + decode_zigzag(corrections[position]);
        if (offset < min_offset || offset >= layout->file_size)
            return false;
        layout->sections[layout->order[position]].offset = offset;
        min_offset = offset + 1;
    }
    return true;
}

bool layout_read(struct dex_layout *layout, unsigned flags, const struct file_index *old,
                 struct cursor *stream)
{
    layout->version = old->dex.version + read_difference(stream);
    layout->end = layout->file_size;
    if (layout->version >= DEX_CONTAINER_VERSION)
        layout->end -= (uint32_t)cursor_uleb(stream);
    layout->sections[DEX_HIDDEN_API].count = (flags & LAYOUT_HIDDEN_API) != 0;
    layout->sections[DEX_MAP_LIST].count = layout->sections[DEX_HEADER].count = 1;

    layout_sort_sections(layout, &old->dex);
    if (flags & LAYOUT_REORDERED && !read_order(layout, stream))
        return false;
    return read_offsets(layout, old, stream) && layout->end <= layout->file_size &&
           (uint64_t)layout->sections[DEX_HEADER].offset + DEX_HEADER_SIZE <= layout->end;
}

uint32_t layout_get_limit(const struct dex_layout *layout, enum dex_section section)
{
    for (size_t position = 1; position < layout->section_count; position++)
        if (layout->order[position - 1] == section)
            return layout->sections[layout->order[position]].offset;
    return layout->file_size;
}
