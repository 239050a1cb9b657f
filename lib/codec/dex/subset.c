/* A subset is a dex with some classes of an old file and every item that they refer to, directly or
 * indirectly, in the old order. */
#include "codec/dex/section_writer.h"
#include "format/dex/writer.h"

struct subset {
    struct item_index item_index;
    struct arena arena;
    struct item_map map;
    bool *selected[ITEM_SECTIONS];
    ARRAY_OF(struct item_reference)
    pending;           /* selected items whose references are not yet followed */
    uint64_t max_size; /* upper bound for the selected items once renumbered */
};

static void select_item(struct subset *subset, enum dex_section section, uint32_t item)
{
    if (item == NO_ITEM || subset->selected[section][item])
        return;
    subset->selected[section][item] = true;
    array_push(&subset->pending, (struct item_reference){.target = section, .item = item});
}

static void select_target(void *context, const struct dex_reference *reference)
{
    struct subset *subset = context;
    select_item(
        subset, reference->target,
        file_index_find_item(subset->item_index.files, reference->target, reference->value));
    subset->max_size += MAX_REFERENCE_SIZE - min_size(reference->size, MAX_REFERENCE_SIZE);
}

static bool select_items(struct subset *subset, struct cursor *stream, struct error *error)
{
    for (size_t section = 0; section < ITEM_SECTIONS; section++) {
        subset->selected[section] =
            arena_alloc_zeroed(&subset->arena, subset->item_index.counts[section], sizeof(bool));
        if (!subset->selected[section])
            return FAIL_MEMORY(error);
    }
    uint32_t class = NO_ITEM;
    for (uint32_t gap; (gap = (uint32_t)cursor_uleb(stream));) {
        class += gap;
        if (class >= subset->item_index.counts[DEX_CLASS_DEFS])
            return FAIL_DELTA(error);
        select_item(subset, DEX_CLASS_DEFS, class);
    }

    while (subset->pending.count) {
        struct item_reference next = subset->pending.items[--subset->pending.count];
        struct cursor item = file_index_get_item(subset->item_index.files, next.target, next.item);
        subset->max_size += cursor_left(&item) + dex_section_formats[next.target].alignment - 1;
        dex_walk(next.target, &item, select_target, subset);
    }
    return array_check(&subset->pending, error);
}

static bool number_items(struct subset *subset, struct error *error)
{
    for (unsigned section = 0; section < ITEM_SECTIONS; section++) {
        if (!item_map_init_section(&subset->map, section))
            return FAIL_MEMORY(error);
        for (uint32_t item = 0; item < subset->item_index.counts[section]; item++)
            if (subset->selected[section][item])
                item_map_append_items(&subset->map, section, item, 1);
        if (!array_check(&subset->map.sections[section].runs, error))
            return false;
    }
    return true;
}

static bool write_items(struct subset *subset, struct buffer *file, struct error *error)
{
    uint32_t offset = DEX_HEADER_SIZE + DEX_MAX_MAP_SIZE;
    uint64_t capacity = offset + subset->max_size + 4 * ITEM_SECTIONS;
    if (capacity > MAX_FILE_SIZE)
        return FAIL_DELTA(error);
    uint8_t *bytes = buffer_extend(file, (size_t)capacity);
    if (!bytes)
        return FAIL_MEMORY(error);
    memset(bytes, 0, (size_t)capacity);

    struct dex_layout layout = {.version = DEX_OLDEST_VERSION};
    dex_add_section(&layout, DEX_HEADER, (struct dex_extent){0, 1});
    dex_add_section(&layout, DEX_MAP_LIST, (struct dex_extent){DEX_HEADER_SIZE, 1});
    struct renumbering renumbering;
    if (!renumber_init(&renumbering, &subset->map))
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < ITEM_SECTIONS; i++) {
        enum dex_section section = dependency_order[i];
        uint32_t count = subset->map.sections[section].count;
        offset = (offset + 3) & ~3U;
        dex_add_section(&layout, section, (struct dex_extent){offset, count});
        struct range range = {offset, (uint32_t)capacity};
        if (!section_write_items(&renumbering, section, nullptr, bytes, &range, error))
            return false;
        offset = range.end;
    }
    layout.end = offset;
    file->size -= (size_t)capacity - offset;
    dex_write_header(&layout, bytes);
    dex_write_map(&layout, bytes + DEX_HEADER_SIZE);
    return true;
}

bool dex_delta_extract_subset(struct span old_file, struct cursor *streams, struct buffer *file,
                              struct error *error)
{
    struct subset subset = {.map = {.old = &subset.item_index, .arena = &subset.arena}};
    struct dex dex;
    bool ok = dex_open(old_file, 0, &dex, error) &&
              item_index_add_file(&subset.item_index, &dex, &subset.arena, error) &&
              select_items(&subset, &streams[STREAM_SUBSETS], error) &&
              number_items(&subset, error) && write_items(&subset, file, error);
    item_map_free(&subset.map);
    array_free(&subset.pending);
    arena_free(&subset.arena);
    return ok;
}
