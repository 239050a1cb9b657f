#include "codec/dex/encode.h"

#include "codec/dex/edit_search.h"
#include "codec/dex/reference_coding.h"

/* ---- Register shifts: one more local variable renumbers the registers above it ---- */

constexpr uint64_t COST_REGISTER_SHIFT = 40;
constexpr uint32_t MAX_FIRST_REGISTER = 32;
constexpr uint32_t NGRAM_BITS = 14;

struct register_shift {
    uint8_t first, shift;
};

struct ngram_set {
    uint64_t bits[(1 << NGRAM_BITS) / 64];
};

/* Hashes two code units to NGRAM_BITS bits. */
static uint32_t hash_ngram(const uint8_t *bytes)
{
    return load_u32(bytes) * 0x9E3779B1U >> (32 - NGRAM_BITS);
}

static size_t count_shared_ngrams(const struct ngram_set *ngrams, struct span masked_bytes)
{
    size_t count = 0;
    for (size_t offset = 0; offset + 4 <= masked_bytes.size; offset += 2) {
        uint32_t ngram = hash_ngram(masked_bytes.data + offset);
        count += ngrams->bits[ngram / 64] >> ngram % 64 & 1;
    }
    return count;
}

/* Returns the shift that makes `base_item` most similar to `new_item`; its `shift` is 0 if none
 * helps. `scratch` must hold base_item.size bytes. */
static struct register_shift find_register_shift(struct span base_item, struct span new_item,
                                                 uint8_t *scratch)
{
    struct register_shift best = {};
    if (!base_item.size || !new_item.size || base_item.data[0] == new_item.data[0])
        return best;
    struct ngram_set ngrams = {};
    for (size_t offset = 0; offset + 4 <= new_item.size; offset += 2) {
        uint32_t ngram = hash_ngram(new_item.data + offset);
        ngrams.bits[ngram / 64] |= (uint64_t)1 << ngram % 64;
    }

    uint8_t shift = (uint8_t)(new_item.data[0] - base_item.data[0]);
    size_t best_count = count_shared_ngrams(&ngrams, base_item);
    for (uint8_t first = 0; first < base_item.data[0] && first < MAX_FIRST_REGISTER; first++) {
        memcpy(scratch, base_item.data, base_item.size);
        code_shift_registers(scratch, base_item.size, first, shift);
        size_t shared_count = count_shared_ngrams(&ngrams, (struct span){scratch, base_item.size});
        if (shared_count > best_count) {
            best_count = shared_count;
            best = (struct register_shift){first, shift};
        }
    }
    return best;
}

/* ---- Edit steps ---- */

struct edit_writer {
    const struct item_index *new;
    struct buffer *all_streams;
    struct buffer *streams; /* the section's, by enum stream_role */
    struct edit_state state;
    struct edit_search search;
    struct reference_history histories[TARGET_COUNT];
    uint32_t head_counts[256]; /* how often each head byte was written */
    struct normalized_item new_item;
    uint32_t source_item;  /* the selected copy source; NO_ITEM for the base item */
    uint32_t pending_size; /* bytes to copy before the next step */
    uint32_t unchanged_count, hit_count;
};

static void write_gap(struct buffer *stream, uint32_t *count)
{
    buffer_uleb(stream, *count + (uint64_t)1);
    *count = 0;
}

static void write_step(struct edit_writer *writer, enum step step, uint64_t number)
{
    buffer_uleb(&writer->streams[ROLE_STEPS], number * STEP_COUNT + step);
    edit_copy_bytes(&writer->state, writer->pending_size + (step == STEP_CHANGE));
    writer->pending_size = 0;
}

static void write_seek(struct edit_writer *writer, struct segment segment)
{
    struct edit_state *state = &writer->state;
    struct buffer *arguments = &writer->streams[ROLE_ARGUMENTS];
    if (segment.item == writer->source_item &&
        segment.position == state->position + writer->pending_size)
        return;
    write_step(writer, STEP_SEEK, writer->pending_size);
    if (segment.item == writer->source_item) {
        write_difference(arguments, segment.position - state->position);
    } else {
        buffer_u8(arguments, 0);
        buffer_uleb(arguments, segment.item == NO_ITEM
                                   ? 0
                                   : encode_zigzag(segment.item - state->last_old_item) + 1);
        buffer_uleb(arguments, segment.position);
        edit_select_source(state, segment.item);
        writer->source_item = segment.item;
    }
    state->position = segment.position;
}

static void write_literal(struct edit_writer *writer, uint32_t start, uint32_t end)
{
    struct edit_state *state = &writer->state;
    const uint8_t *masked_bytes = writer->new_item.masked_bytes.data;
    write_step(writer, STEP_INSERT, writer->pending_size);
    buffer_uleb(&writer->streams[ROLE_ARGUMENTS], end - start);
    buffer_append(&state->result.storage, masked_bytes + start, end - start);
    if (state->section != DEX_CODE) {
        buffer_append(&writer->streams[ROLE_LITERALS], masked_bytes + start, end - start);
        return;
    }
    for (uint32_t offset = start; offset < end; offset++) {
        enum code_byte byte_class = code_classify_byte(&state->classifier, masked_bytes, offset);
        if (byte_class != BYTE_ZERO)
            buffer_u8(&writer->all_streams[get_code_stream(byte_class, state->map->flags)],
                      masked_bytes[offset]);
    }
}

static void write_copy(struct edit_writer *writer, uint32_t start, struct segment segment)
{
    const uint8_t *bytes = writer->new_item.masked_bytes.data + start;
    uint32_t size = segment.end - start;
    write_seek(writer, segment);
    struct span source = writer->state.copy_source->masked_bytes;
    /* `source` is shorter than the segment only if memory ran out. */
    for (uint32_t i = 0; i < size && segment.position + i < source.size; i++) {
        uint8_t change = (uint8_t)(bytes[i] - source.data[segment.position + i]);
        if (change) {
            write_step(writer, STEP_CHANGE, writer->pending_size);
            buffer_u8(&writer->streams[ROLE_CHANGES], change);
        } else {
            writer->pending_size++;
        }
    }
}

/* Searches for the item's segments, and writes a register shift first if that lowers the cost. */
static bool find_segments(struct edit_writer *writer, uint32_t source)
{
    struct edit_state *state = &writer->state;
    struct edit_search *search = &writer->search;
    if (!edit_search_find_segments(search, state, source, &writer->new_item))
        return false;
    if (state->section != DEX_CODE || source == NO_ITEM ||
        !buffer_reserve(&state->result.storage, state->base_item.masked_bytes.size))
        return true;
    struct register_shift shift = find_register_shift(
        state->base_item.masked_bytes, writer->new_item.masked_bytes, state->result.storage.data);
    if (!shift.shift)
        return true;

    uint64_t unshifted_cost = search->cost;
    edit_shift_registers(state, shift.first, shift.shift);
    if (!edit_search_find_segments(search, state, NO_ITEM, &writer->new_item))
        return false;
    if (search->cost + COST_REGISTER_SHIFT >= unshifted_cost) {
        edit_start_item(state, source);
        return edit_search_find_segments(search, state, source, &writer->new_item);
    }
    write_step(writer, STEP_INSERT, 0);
    const uint8_t arguments[] = {0, shift.first, shift.shift};
    buffer_append(&writer->streams[ROLE_ARGUMENTS], arguments, sizeof arguments);
    return true;
}

static bool write_steps(struct edit_writer *writer, uint32_t source)
{
    struct edit_state *state = &writer->state;
    if (!find_segments(writer, source))
        return false;
    writer->source_item = NO_ITEM;
    uint32_t start = 0;
    for (size_t i = writer->search.segments.count; i--;) {
        struct segment segment = writer->search.segments.items[i];
        if (segment.literal)
            write_literal(writer, start, segment.end);
        else
            write_copy(writer, start, segment);
        start = segment.end;
    }
    bool copies_remainder =
        state->position + writer->pending_size == state->copy_source->masked_bytes.size;
    write_step(writer, STEP_END, copies_remainder ? 0 : writer->pending_size + (uint64_t)1);
    return true;
}

/* ---- References ---- */

struct reference_code {
    enum reference_mode mode;
    uint8_t head;
    uint8_t tail_size;
    uint32_t tail;
    uint64_t likelihood;
};

/* Replaces `best` if coding `number` in `mode` should compress better, as estimated from how often
 * its head byte was used and from its tail size. */
static void try_mode(const struct edit_writer *writer, enum reference_mode mode, uint32_t number,
                     struct reference_code *best)
{
    struct mode_format format = mode_formats[mode];
    struct reference_code code = {.mode = mode, .tail = number};
    uint32_t head = number;
    if (number >= format.direct_count) {
        uint32_t page = (number - format.direct_count) / 256;
        if (page < format.page_count) {
            code.tail = number - format.direct_count;
            code.tail_size = 1;
        } else {
            code.tail_size = number >> 16 ? 4 : 2;
            page = format.page_count + code.tail_size / 4U;
        }
        head = format.direct_count + page;
    }
    uint32_t prior = 1 + 32 / (1 + head);
    for (enum reference_mode earlier = 0; earlier < mode; earlier++)
        head += get_head_count(earlier);
    code.head = (uint8_t)head;
    code.likelihood = (writer->head_counts[head] + (uint64_t)prior) << 8 * (4 - code.tail_size);
    if (code.likelihood > best->likelihood)
        *best = code;
}

static int compare_items(const void *left, const void *right)
{
    return COMPARE_NUMBERS(load_u32(left), load_u32(right));
}

/* Returns the rank of the referenced item among its section's added items, or NO_ITEM. */
static uint32_t find_added_rank(const struct item_map *map, struct item_reference reference)
{
    if (reference.target == LINE_NUMBERS)
        return NO_ITEM;
    const struct section_map *section_map = &map->sections[reference.target];
    const uint32_t *found = array_find(&section_map->added, &reference.item, compare_items);
    return found ? (uint32_t)(found - section_map->added.items) : NO_ITEM;
}

/* Writes `reference` in the mode that should compress best. `prediction` may be null. */
static void write_coded_item(struct edit_writer *writer, struct item_reference reference,
                             const struct item_reference *prediction)
{
    struct reference_history *history = &writer->histories[reference.target];
    uint32_t rank = find_added_rank(writer->state.map, reference);
    uint32_t recent_index = 0;
    while (recent_index < RECENT_COUNT && history->recent[recent_index] != reference.item)
        recent_index++;

    struct reference_code code = {};
    if (prediction)
        try_mode(writer, MODE_PREDICTION_DELTA, encode_zigzag(reference.item - prediction->item),
                 &code);
    if (rank != NO_ITEM)
        try_mode(writer, MODE_ADDED, encode_zigzag(rank - history->next_rank), &code);
    if (recent_index < RECENT_COUNT)
        try_mode(writer, MODE_RECENT, recent_index, &code);
    try_mode(writer, MODE_LAST_DELTA, encode_zigzag(reference.item - history->last_item), &code);
    try_mode(writer, MODE_ABSOLUTE, reference.item + 1, &code);

    writer->head_counts[code.head]++;
    buffer_u8(&writer->streams[ROLE_HEADS], code.head);
    buffer_append(&writer->streams[ROLE_TAILS], &code.tail, code.tail_size);
    if (code.mode == MODE_ADDED)
        history->next_rank = rank + 1;
    history_move_to_front(history, reference.item,
                          code.mode == MODE_RECENT ? recent_index : RECENT_COUNT);
}

static void write_reference(struct edit_writer *writer, struct item_reference reference)
{
    const struct item_reference *prediction =
        edit_get_prediction(&writer->state, reference.offset, reference.target);
    bool is_implicit = is_prediction_implicit(writer->state.section, prediction);
    if (is_implicit && prediction->item == reference.item) {
        writer->hit_count++;
    } else {
        if (is_implicit)
            write_gap(&writer->streams[ROLE_MISSES], &writer->hit_count);
        write_coded_item(writer, reference, prediction);
    }
    if (reference.item != NO_ITEM)
        writer->histories[reference.target].last_item = reference.item;
    array_push(&writer->state.result.references, reference);
}

/* ---- Items ---- */

static bool write_item(struct edit_writer *writer, uint32_t item, uint32_t source,
                       uint32_t base_item)
{
    struct edit_state *state = &writer->state;
    normalized_read_item(&writer->new_item, writer->new, state->section, item);
    edit_start_item(state, base_item);
    if (has_only_references(state->section))
        edit_copy_bytes(state, state->base_item.masked_bytes.size);
    else if (!write_steps(writer, source))
        return false;

    /* The steps above did not apply the changed bytes, and the result may be the next base item. */
    state->result.storage.size = 0;
    buffer_append(&state->result.storage, writer->new_item.masked_bytes.data,
                  writer->new_item.masked_bytes.size);
    FOR_EACH (reference, &writer->new_item.references)
        write_reference(writer, *reference);
    return !normalized_has_failed(&writer->new_item);
}

static bool write_items(struct edit_writer *writer, const struct section_map *section_map,
                        const bool *edited)
{
    uint32_t item = 0;
    uint32_t last_source = NO_ITEM;
    FOR_EACH (run, &section_map->runs) {
        for (uint32_t j = 0; j < run->count; j++, item++) {
            uint32_t source = run->source == NO_ITEM ? NO_ITEM : run->source + j;
            if (!edited[item]) {
                writer->unchanged_count++;
                last_source = source;
                continue;
            }
            if (source != NO_ITEM)
                write_gap(&writer->streams[ROLE_GAPS], &writer->unchanged_count);
            if (!write_item(writer, item, source, source == NO_ITEM ? last_source : source))
                return false;
            last_source = NO_ITEM;
        }
    }
    return true;
}

bool edit_write_section(const struct item_map *map, const struct item_index *new,
                        enum dex_section section, const bool *edited, struct buffer *streams,
                        struct error *error)
{
    struct buffer *section_streams = streams + get_first_stream(section, map->flags);
    struct edit_writer writer = {.new = new, .all_streams = streams, .streams = section_streams};
    edit_init_state(&writer.state, map, section);
    bool ok = (write_items(&writer, &map->sections[section], edited) || FAIL_MEMORY(error)) &&
              edit_check_state(&writer.state, error);
    buffer_u8(&section_streams[ROLE_GAPS], 0);
    if (has_implicit_predictions(section))
        buffer_u8(&section_streams[ROLE_MISSES], 0);
    edit_free_state(&writer.state);
    edit_search_free(&writer.search);
    normalized_free(&writer.new_item);
    return ok;
}
