/* A shortest-path search. It keeps a few candidate alignments, each of an old item against the new
 * one, and compares symbols. A symbol has a masked byte in its low half and, where a reference
 * starts, a nonzero hash of the referenced item in its high half. */
#include "codec/dex/edit_search.h"

constexpr uint32_t MAX_ALIGNMENTS = 8;
/* The equal symbols needed for an alignment with the base item, and with any other item. */
constexpr uint32_t BASE_NGRAM_SIZE = 4;
constexpr uint32_t INDEX_NGRAM_SIZE = 8;
constexpr uint32_t BASE_WINDOW_BEHIND = 64;
constexpr uint32_t BASE_WINDOW_AHEAD = 192;
constexpr uint32_t MAX_PROBES = 16;
constexpr uint32_t MAX_LOOK_BACK = 256;

constexpr uint32_t COST_ZERO = 3;
constexpr uint32_t COST_BYTE = 9;
constexpr uint32_t COST_BYTE_IN_LARGE_DELTA = 6; /* literals compress better in a large delta */
constexpr uint32_t COST_REFERENCE = 24;
constexpr uint32_t COST_MISPREDICTION = 8;
constexpr uint32_t COST_CHANGE = 22;
constexpr uint32_t COST_INSERT = 34;
constexpr uint32_t COST_SEEK = 30;
constexpr uint32_t COST_SELECT_SOURCE = 108;

constexpr uint64_t INFINITE_COST = UINT64_MAX / 2;

struct symbols {
    const uint16_t *values;
    uint32_t count;
};

/* The cheapest known path to an offset in the new item, described by its last segment. */
struct path {
    uint64_t cost;
    uint32_t start;
    uint32_t item, position; /* where the next copy would continue */
    bool literal;
};

struct alignment {
    uint32_t item;
    struct symbols symbols;
    uint32_t shift; /* added to an offset in the new item, gives the position in `symbols` */
    uint32_t start;
    uint64_t cost;
};

struct search_pass {
    const struct edit_search *search;
    uint32_t source;
    uint32_t byte_cost;
    struct symbols base_item, new;
    struct path *best;   /* by offset in the new item */
    struct path literal; /* the cheapest path that ends in a literal */
    struct alignment alignments[MAX_ALIGNMENTS];
    size_t alignment_count;
};

static struct symbols append_symbols(symbol_array *array, const struct normalized_item *normalized)
{
    if (!array_reserve(array, normalized->masked_bytes.size))
        return (struct symbols){};
    uint16_t *symbols = array->items + array->count;
    array->count += normalized->masked_bytes.size;
    for (size_t i = 0; i < normalized->masked_bytes.size; i++)
        symbols[i] = normalized->masked_bytes.data[i];
    FOR_EACH (reference, &normalized->references)
        if (reference->target != LINE_NUMBERS)
            symbols[reference->offset] |= (uint16_t)((1 + reference->item % 251) << 8);
    return (struct symbols){symbols, (uint32_t)normalized->masked_bytes.size};
}

static uint32_t *get_chain_head(const struct edit_search *search, const uint16_t *ngram)
{
    uint64_t hash = load_u64(ngram) * 0x9E3779B97F4A7C15 + load_u64(ngram + 4);
    return &search->heads[hash * 0xBF58476D1CE4E5B9 >> (64 - search->hash_bits)];
}

static bool index_old_items(struct edit_search *search, const struct edit_state *state)
{
    uint32_t count = state->map->old->counts[state->section];
    search->starts = arena_alloc_zeroed(&search->arena, count + (size_t)1, sizeof *search->starts);
    if (!search->starts)
        return false;
    struct normalized_item normalized = {};
    for (uint32_t item = 0; item < count; item++) {
        if (edit_can_select_source(state->map->old, state->section, item)) {
            normalized_read_renumbered(&normalized, state->map, state->section, item);
            append_symbols(&search->old_symbols, &normalized);
        }
        search->starts[item + 1] = (uint32_t)search->old_symbols.count;
    }
    bool ok = !normalized_has_failed(&normalized) && !search->old_symbols.failed;
    normalized_free(&normalized);

    for (search->hash_bits = 4; search->starts[count] >> search->hash_bits > 4;)
        search->hash_bits++;
    search->heads = arena_alloc_items(&search->arena, (size_t)1 << search->hash_bits);
    search->chains =
        arena_alloc_zeroed(&search->arena, search->starts[count], sizeof *search->chains);
    if (!ok || !search->heads || !search->chains)
        return false;
    for (uint32_t item = 0; item < count; item++) {
        for (uint32_t offset = search->starts[item];
             offset + INDEX_NGRAM_SIZE <= search->starts[item + 1]; offset++) {
            uint32_t *head = get_chain_head(search, search->old_symbols.items + offset);
            search->chains[offset] = *head;
            *head = offset;
        }
    }
    return true;
}

static uint64_t get_entry_cost(const struct search_pass *pass, const struct alignment *alignment,
                               uint32_t offset)
{
    const struct path *previous = &pass->best[offset];
    uint32_t distance = encode_zigzag(offset + alignment->shift - previous->position);
    if (alignment->item != previous->item)
        return previous->cost + (alignment->item == NO_ITEM ? 2 * COST_SEEK : COST_SELECT_SOURCE);
    return previous->cost + (distance ? COST_SEEK + 16 * (get_uleb_size(distance) - 1) : 0);
}

/* Adds an alignment at which symbols[position] matches the new symbol at `offset`, starting it
 * earlier if that is cheaper. When the set is full, it replaces the most expensive one. */
static void add_alignment(struct search_pass *pass, uint32_t item, struct symbols symbols,
                          uint32_t position, uint32_t offset)
{
    struct alignment alignment = {item, symbols, position - offset, offset, INFINITE_COST};
    struct alignment *worst = pass->alignments;
    for (size_t i = 0; i < pass->alignment_count; i++) {
        struct alignment *other = &pass->alignments[i];
        if (other->item == item && other->shift == alignment.shift)
            return;
        if (other->cost > worst->cost)
            worst = other;
    }
    for (uint32_t back = 0; back < MAX_LOOK_BACK; back++) {
        uint64_t cost = get_entry_cost(pass, &alignment, offset - back);
        if (cost < alignment.cost) {
            alignment.cost = cost;
            alignment.start = offset - back;
        }
        if (back == offset || back == position ||
            symbols.values[position - back - 1] != pass->new.values[offset - back - 1])
            break;
    }
    *(pass->alignment_count < MAX_ALIGNMENTS ? &pass->alignments[pass->alignment_count++] : worst) =
        alignment;
}

static void search_base_item(struct search_pass *pass, uint32_t offset)
{
    const struct path *previous = &pass->best[offset];
    uint32_t center = previous->item == NO_ITEM ? previous->position : offset;
    uint32_t found = NO_ITEM;
    uint64_t ngram = load_u64(pass->new.values + offset);
    for (uint32_t position = center > BASE_WINDOW_BEHIND ? center - BASE_WINDOW_BEHIND : 0;
         position < center + BASE_WINDOW_AHEAD &&
         position + BASE_NGRAM_SIZE <= pass->base_item.count;
         position++) {
        if (load_u64(pass->base_item.values + position) != ngram)
            continue;
        found = position;
        if (position >= center)
            break;
    }
    if (found != NO_ITEM)
        add_alignment(pass, NO_ITEM, pass->base_item, found, offset);
}

static uint32_t find_item_of_symbol(const struct edit_search *search, uint32_t item_count,
                                    uint32_t symbol)
{
    uint32_t low = 0;
    for (uint32_t high = item_count; high - low > 1;) {
        uint32_t middle = low + (high - low) / 2;
        if (search->starts[middle] <= symbol)
            low = middle;
        else
            high = middle;
    }
    return low;
}

static void search_old_items(struct search_pass *pass, uint32_t item_count, uint32_t offset)
{
    const struct edit_search *search = pass->search;
    const uint16_t *old = search->old_symbols.items;
    const uint16_t *new = pass->new.values + offset;
    uint32_t found = NO_ITEM;
    size_t longest = INDEX_NGRAM_SIZE - 1;
    uint32_t symbol = *get_chain_head(search, new);
    for (uint32_t probe = 0; symbol != NO_ITEM && probe < MAX_PROBES;
         probe++, symbol = search->chains[symbol]) {
        size_t max_length = min_size(min_size(pass->new.count - offset, MAX_LOOK_BACK),
                                     search->starts[item_count] - symbol);
        size_t length = 0;
        while (length < max_length && old[symbol + length] == new[length])
            length++;
        if (length > longest) {
            longest = length;
            found = symbol;
        }
    }
    if (found == NO_ITEM)
        return;
    uint32_t item = find_item_of_symbol(search, item_count, found);
    uint32_t start = search->starts[item];
    add_alignment(pass, item == pass->source ? NO_ITEM : item,
                  (struct symbols){old + start, search->starts[item + 1] - start}, found - start,
                  offset);
}

static uint64_t get_copy_cost(uint16_t old, uint16_t new)
{
    uint64_t cost = (old ^ new) & 0xFF ? COST_CHANGE : 0;
    if (new >> 8 && old >> 8 != new >> 8)
        cost += old >> 8 ? COST_REFERENCE + COST_MISPREDICTION : COST_REFERENCE;
    return cost;
}

/* Extends the literal and each alignment by one symbol, and records the cheapest in `best`. */
static void extend_paths(struct search_pass *pass, uint32_t offset)
{
    uint16_t symbol = pass->new.values[offset];
    const struct path *previous = &pass->best[offset];
    if (previous->cost + COST_INSERT < pass->literal.cost)
        pass->literal = (struct path){previous->cost + COST_INSERT, offset, previous->item,
                                      previous->position, true};
    pass->literal.cost += symbol >> 8 ? COST_REFERENCE : symbol ? pass->byte_cost : COST_ZERO;
    struct path best = pass->literal;

    for (size_t i = 0; i < pass->alignment_count; i++) {
        struct alignment *alignment = &pass->alignments[i];
        uint32_t position = offset + alignment->shift;
        if (position >= alignment->symbols.count) {
            alignment->cost = INFINITE_COST;
            continue;
        }
        uint64_t entry = get_entry_cost(pass, alignment, offset);
        if (entry < alignment->cost) {
            alignment->cost = entry;
            alignment->start = offset;
        }
        alignment->cost += get_copy_cost(alignment->symbols.values[position], symbol);
        if (alignment->cost < best.cost)
            best = (struct path){alignment->cost, alignment->start, alignment->item, position + 1,
                                 false};
    }
    pass->best[offset + 1] = best;
}

static void trace_segments(struct edit_search *search, const struct search_pass *pass)
{
    for (uint32_t end = pass->new.count; end; end = pass->best[end].start) {
        const struct path *path = &pass->best[end];
        array_push(&search->segments, (struct segment){end, path->literal, path->item,
                                                       path->position - (end - path->start)});
    }
}

bool edit_search_find_segments(struct edit_search *search, const struct edit_state *state,
                               uint32_t source, const struct normalized_item *new_item)
{
    search->base_symbols.count = search->new_symbols.count = 0;
    search->segments.count = 0;
    search->cost = 0;
    uint32_t size = (uint32_t)new_item->masked_bytes.size;
    if (source != NO_ITEM && span_equal(new_item->masked_bytes, state->base_item.masked_bytes)) {
        array_push(&search->segments, (struct segment){size, false, NO_ITEM, 0});
        return !search->segments.failed;
    }
    if (!search->starts && !index_old_items(search, state))
        return false;

    struct search_pass pass = {
        .search = search,
        .source = source,
        .byte_cost =
            state->map->flags & FILE_SEPARATE_GROUPS ? COST_BYTE_IN_LARGE_DELTA : COST_BYTE,
        .base_item = append_symbols(&search->base_symbols, &state->base_item),
        .new = append_symbols(&search->new_symbols, new_item),
        .literal = {.cost = INFINITE_COST},
    };
    if (!pass.base_item.values || !pass.new.values ||
        !array_reserve(&search->paths, size + (size_t)1))
        return false;
    pass.best = search->paths.items;
    pass.best[0] = (struct path){.item = NO_ITEM};
    pass.alignments[0] = (struct alignment){NO_ITEM, pass.base_item, 0, 0, 0};
    pass.alignments[1] =
        (struct alignment){NO_ITEM, pass.base_item, pass.base_item.count - size, 0, INFINITE_COST};
    pass.alignment_count = 2;

    for (uint32_t offset = 0; offset < size; offset++) {
        /* Looks for new alignments only where the last symbol was not copied for free. */
        bool cost_increased = !offset || pass.best[offset].cost > pass.best[offset - 1].cost;
        if (cost_increased && size - offset >= BASE_NGRAM_SIZE)
            search_base_item(&pass, offset);
        if (cost_increased && size - offset >= INDEX_NGRAM_SIZE)
            search_old_items(&pass, state->map->old->counts[state->section], offset);
        extend_paths(&pass, offset);
    }
    trace_segments(search, &pass);
    search->cost = pass.best[size].cost;
    return !search->segments.failed;
}

void edit_search_free(struct edit_search *search)
{
    arena_free(&search->arena);
    array_free(&search->old_symbols);
    array_free(&search->base_symbols);
    array_free(&search->new_symbols);
    array_free(&search->paths);
    array_free(&search->segments);
}
