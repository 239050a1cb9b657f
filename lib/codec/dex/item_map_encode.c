#include "codec/dex/encode.h"

#include "codec/dex/item_order.h"

/* Sorting slows the decoder, so it must save one byte for every this many items. */
constexpr uint32_t IDS_PER_BYTE = 256;
constexpr uint32_t DATA_ITEMS_PER_BYTE = 2048;

/* A zigzag distance below this counts as a short jump. */
constexpr uint32_t SHORT_JUMP_LIMIT = 64;

struct move_writer {
    struct item_order item_order;
    struct buffer codes, arguments;
    uint32_t count;
    uint32_t kept_count; /* items taken in order since the last move */
    uint32_t position, saved_position;
};

static size_t get_moves_size(const struct move_writer *moves)
{
    return moves->codes.size + moves->arguments.size;
}

static void free_moves(struct move_writer *moves)
{
    buffer_free(&moves->codes);
    buffer_free(&moves->arguments);
}

static void append_buffer(struct buffer *stream, const struct buffer *source)
{
    buffer_append(stream, source->data, source->size);
    stream->failed |= source->failed;
}

static void append_move(struct move_writer *moves, enum move move)
{
    buffer_uleb(&moves->codes, (uint64_t)moves->kept_count * MOVE_COUNT + move);
    moves->kept_count = 0;
    moves->count++;
}

static void append_insertion(struct move_writer *moves, uint32_t count)
{
    append_move(moves, count == 1 ? MOVE_INSERT_ONE : MOVE_INSERT);
    if (count > 1)
        buffer_uleb(&moves->arguments, count);
}

/* `next_target` is the target of the following jump. If that returns close to the current position,
 * a swap saves the position for it. */
static void append_jump(struct move_writer *moves, uint32_t target, uint32_t next_target)
{
    uint32_t distance = encode_zigzag(target - moves->position);
    bool returns = encode_zigzag(next_target - moves->position) < SHORT_JUMP_LIMIT &&
                   distance >= 2 * SHORT_JUMP_LIMIT;
    bool swaps = returns || encode_zigzag(target - moves->saved_position) < distance;
    append_move(moves, swaps ? MOVE_SWAP : MOVE_JUMP);
    write_difference(&moves->arguments, target - (swaps ? moves->saved_position : moves->position));
    if (swaps)
        moves->saved_position = moves->position;
    moves->position = target;
}

/* positions[i] is the position of new item i's source in the order being tried, or NO_ITEM. */
static void append_moves(struct move_writer *moves, const uint32_t *positions, uint32_t count)
{
    for (uint32_t item = 0; item < count;) {
        uint32_t end = item + 1;
        if (positions[item] == NO_ITEM) {
            while (end < count && positions[end] == NO_ITEM)
                end++;
            append_insertion(moves, end - item);
        } else {
            while (end < count && positions[end] == positions[end - 1] + 1)
                end++;
            uint32_t next_target = end;
            while (next_target < count && positions[next_target] == NO_ITEM)
                next_target++;
            if (positions[item] != moves->position)
                append_jump(moves, positions[item],
                            next_target < count ? positions[next_target] : NO_ITEM);
            moves->kept_count += end - item;
            moves->position += end - item;
        }
        item = end;
    }
}

static bool append_sorted_moves(const struct item_map *map, enum dex_section section,
                                enum order order, const uint32_t *sources,
                                struct move_writer *moves)
{
    uint32_t old_count = map->old->counts[section];
    uint32_t count = map->sections[section].count;
    uint32_t *old_positions = arena_alloc_items(map->arena, old_count);
    uint32_t *positions = arena_alloc_items(map->arena, count);
    if (!old_positions || !positions ||
        !item_order_predict(map, section, order, map->arena, &moves->item_order))
        return false;
    for (uint32_t position = 0; position < old_count; position++)
        old_positions[moves->item_order.items[position]] = position;
    for (uint32_t item = 0; item < count; item++)
        if (sources[item] != NO_ITEM)
            positions[item] = old_positions[sources[item]];
    append_moves(moves, positions, count);
    return true;
}

static bool write_moves(struct item_map *map, enum dex_section section, const uint32_t *sources,
                        struct buffer *streams)
{
    struct section_map *section_map = &map->sections[section];
    struct move_writer moves[ORDER_COUNT] = {};
    append_moves(&moves[ORDER_OLD], sources, section_map->count);

    enum order best = ORDER_OLD;
    bool is_table = section < DEX_TABLE_COUNT;
    uint32_t primary_count = map->old->files[0].sections[section].count;
    /* In ORDER_OLD, about every second id of the secondary files needs a redirect. */
    size_t best_size =
        get_moves_size(&moves[best]) + (is_table ? map->old->counts[section] - primary_count : 0);
    size_t penalty = section_map->count / (is_table ? IDS_PER_BYTE : DATA_ITEMS_PER_BYTE);
    enum order last = is_table ? ORDER_SORTED : ORDER_BY_USE;
    bool ok = true;
    for (enum order order = ORDER_SORTED; ok && order <= last && best_size > penalty; order++) {
        ok = append_sorted_moves(map, section, order, sources, &moves[order]);
        if (get_moves_size(&moves[order]) + penalty < best_size) {
            best = order;
            best_size = get_moves_size(&moves[order]) + penalty;
        }
    }
    section_map->flags |= (unsigned)best << SECTION_ORDER_SHIFT;
    item_order_map_duplicates(map, section, moves[best].item_order);

    uint32_t growth = section_map->count - primary_count;
    if (moves[best].count || growth) {
        section_map->flags |= SECTION_MOVES;
        write_difference(&streams[STREAM_MOVE_ARGUMENTS], growth);
        buffer_uleb(&streams[STREAM_MOVE_ARGUMENTS], moves[best].count);
        append_buffer(&streams[STREAM_MOVES], &moves[best].codes);
        append_buffer(&streams[STREAM_MOVE_ARGUMENTS], &moves[best].arguments);
    }
    for (size_t order = 0; order < ORDER_COUNT; order++)
        free_moves(&moves[order]);
    return ok;
}

static bool write_sources(struct item_map *map, enum dex_section section,
                          const struct matching *matching, struct buffer *streams)
{
    uint32_t count = matching->new->item_index->counts[section];
    uint32_t *sources = arena_alloc_items(map->arena, count);
    if (!sources)
        return false;
    for (uint32_t item = 0; item < count; item++) {
        sources[item] =
            graph_get_item(matching->old, matching->sources[matching->new->first[section] + item]);
        item_map_append_items(map, section, sources[item], 1);
    }
    return write_moves(map, section, sources, streams);
}

static void write_redirects(struct section_map *section_map, enum dex_section section,
                            const struct matching *matching, struct buffer *stream)
{
    uint32_t last_old = NO_ITEM;
    uint32_t last_new = NO_ITEM;
    for (uint32_t item = 0; item < matching->old->item_index->counts[section]; item++) {
        uint32_t target = graph_get_item(
            matching->new, matching->reference_targets[matching->old->first[section] + item]);
        if (target == NO_ITEM || target == section_map->new_items[item])
            continue;
        section_map->flags |= SECTION_REDIRECTS;
        section_map->new_items[item] = target;
        buffer_uleb(stream, item - last_old);
        write_difference(stream, target - last_new - 1);
        last_old = item;
        last_new = target;
    }
    if (section_map->flags & SECTION_REDIRECTS)
        buffer_u8(stream, 0);
}

bool item_map_write_section(struct item_map *map, enum dex_section section,
                            const struct matching *matching, struct buffer *streams,
                            struct error *error)
{
    struct section_map *section_map = &map->sections[section];
    if (!item_map_init_section(map, section))
        return FAIL_MEMORY(error);
    if (section == DEX_STRING_DATA && map->flags & FILE_STRINGS_IN_ORDER) {
        if (!item_map_copy_string_sources(map, error))
            return false;
    } else {
        if (!write_sources(map, section, matching, streams))
            return FAIL_MEMORY(error);
        write_redirects(section_map, section, matching, &streams[STREAM_REDIRECTS]);
    }
    return array_check(&section_map->runs, error) && array_check(&section_map->added, error);
}
