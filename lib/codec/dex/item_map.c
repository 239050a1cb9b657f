#include "codec/dex/item_map.h"

#include "codec/dex/item_order.h"

bool item_map_init_section(struct item_map *map, enum dex_section section)
{
    map->sections[section].new_items = arena_alloc_items(map->arena, map->old->counts[section]);
    return map->sections[section].new_items;
}

static bool append_run(struct section_map *section_map, const struct section_index *section_index,
                       struct run run)
{
    uint32_t *new_items = section_map->new_items + run.source;
    uint32_t first = section_map->count;
    uint32_t previous_bits = NO_ITEM; /* keeps all its bits only if every source was unmapped */
    for (uint32_t i = 0; i < run.count; i++) {
        previous_bits &= new_items[i];
        new_items[i] = first + i;
    }
    if (previous_bits != NO_ITEM)
        return false;
    section_map->count += run.count;

    struct run *last =
        section_map->runs.count ? &section_map->runs.items[section_map->runs.count - 1] : nullptr;
    if (last && last->source != NO_ITEM && last->source + last->count == run.source &&
        run.source != section_index->first)
        last->count += run.count;
    else
        array_push(&section_map->runs, run);
    return true;
}

bool item_map_append_items(struct item_map *map, enum dex_section section, uint32_t source,
                           uint32_t count)
{
    struct section_map *section_map = &map->sections[section];
    if (source == NO_ITEM) {
        array_push(&section_map->runs, (struct run){NO_ITEM, count});
        while (count--)
            array_push(&section_map->added, section_map->count++);
        return true;
    }
    if ((uint64_t)source + count > map->old->counts[section])
        return false;
    while (count) {
        const struct section_index *section_index =
            &item_index_find_file(map->old, section, source)->sections[section];
        uint32_t run_count =
            (uint32_t)min_size(count, section_index->first + section_index->count - source);
        if (!append_run(section_map, section_index, (struct run){source, run_count}))
            return false;
        source += run_count;
        count -= run_count;
    }
    return true;
}

bool item_map_copy_string_sources(struct item_map *map, struct error *error)
{
    FOR_EACH (run, &map->sections[DEX_STRING_IDS].runs)
        if (!item_map_append_items(map, DEX_STRING_DATA, run->source, run->count))
            return FAIL_DELTA(error);
    return true;
}

struct move_reader {
    struct item_map *map;
    enum dex_section section;
    const uint32_t *order; /* the old items in sorted order; null for ORDER_OLD */
    uint32_t count;        /* the section's final item count */
    uint32_t position, saved_position;
};

static uint32_t count_missing_items(const struct move_reader *reader)
{
    return reader->count - reader->map->sections[reader->section].count;
}

/* Appends the next `count` old items of the order as sources. */
static bool keep_items(struct move_reader *reader, uint64_t count)
{
    if (!count)
        return true;
    if (count > count_missing_items(reader) ||
        reader->position + count > reader->map->old->counts[reader->section])
        return false;
    uint32_t first = reader->position;
    reader->position += (uint32_t)count;
    if (!reader->order)
        return item_map_append_items(reader->map, reader->section, first, (uint32_t)count);
    for (uint32_t next = first; first < reader->position; first = next) {
        while (++next < reader->position && reader->order[next] == reader->order[next - 1] + 1)
            continue;
        if (!item_map_append_items(reader->map, reader->section, reader->order[first],
                                   next - first))
            return false;
    }
    return true;
}

static bool insert_items(struct move_reader *reader, uint64_t count)
{
    return count && count <= count_missing_items(reader) &&
           item_map_append_items(reader->map, reader->section, NO_ITEM, (uint32_t)count);
}

static bool read_move(struct move_reader *reader, struct cursor *streams)
{
    struct cursor *arguments = &streams[STREAM_MOVE_ARGUMENTS];
    uint64_t code = cursor_uleb(&streams[STREAM_MOVES]);
    if (streams[STREAM_MOVES].failed || !keep_items(reader, code / MOVE_COUNT))
        return false;
    enum move move = (enum move)(code % MOVE_COUNT);
    if (move == MOVE_INSERT_ONE || move == MOVE_INSERT)
        return insert_items(reader, move == MOVE_INSERT ? cursor_uleb(arguments) : 1);
    if (move == MOVE_SWAP) {
        uint32_t position = reader->position;
        reader->position = reader->saved_position;
        reader->saved_position = position;
    }
    reader->position += read_difference(arguments);
    return true;
}

static bool read_moves(struct item_map *map, enum dex_section section, struct cursor *streams,
                       size_t max_count, struct error *error)
{
    unsigned flags = map->sections[section].flags;
    enum order order = flags >> SECTION_ORDER_SHIFT;
    if (order >= ORDER_COUNT)
        return FAIL_DELTA(error);
    CLEANUP(arena_free) struct arena arena = {};
    struct item_order item_order = {};
    if (order != ORDER_OLD && !item_order_predict(map, section, order, &arena, &item_order))
        return FAIL_MEMORY(error);

    struct move_reader reader = {map, section, item_order.items,
                                 .count = map->old->files[0].sections[section].count};
    uint64_t move_count = 0;
    if (flags & SECTION_MOVES) {
        reader.count += read_difference(&streams[STREAM_MOVE_ARGUMENTS]);
        move_count = cursor_uleb(&streams[STREAM_MOVE_ARGUMENTS]);
    }
    bool ok = reader.count <= max_count;
    while (ok && move_count--)
        ok = read_move(&reader, streams);
    if (!ok || !keep_items(&reader, count_missing_items(&reader)))
        return FAIL_DELTA(error);
    item_order_map_duplicates(map, section, item_order);
    return true;
}

static bool read_redirects(struct item_map *map, enum dex_section section, struct cursor *stream)
{
    struct section_map *section_map = &map->sections[section];
    uint32_t old_item = NO_ITEM;
    uint32_t new_item = NO_ITEM;
    for (uint32_t gap; (gap = (uint32_t)cursor_uleb(stream));) {
        old_item += gap;
        new_item += 1 + read_difference(stream);
        if (old_item >= map->old->counts[section] || new_item >= section_map->count)
            return false;
        section_map->new_items[old_item] = new_item;
    }
    return true;
}

bool item_map_read_section(struct item_map *map, enum dex_section section, struct cursor *streams,
                           size_t max_count, struct error *error)
{
    struct section_map *section_map = &map->sections[section];
    if (!item_map_init_section(map, section))
        return FAIL_MEMORY(error);

    bool follows_ids = section == DEX_STRING_DATA && map->flags & FILE_STRINGS_IN_ORDER;
    if (follows_ids ? !item_map_copy_string_sources(map, error)
                    : !read_moves(map, section, streams, max_count, error))
        return false;
    if (section_map->flags & SECTION_REDIRECTS &&
        !read_redirects(map, section, &streams[STREAM_REDIRECTS]))
        return FAIL_DELTA(error);
    return array_check(&section_map->runs, error) && array_check(&section_map->added, error);
}

void item_map_free(struct item_map *map)
{
    for (size_t section = 0; section < ITEM_SECTIONS; section++) {
        array_free(&map->sections[section].runs);
        array_free(&map->sections[section].added);
    }
}
