#include "codec/dex/edit.h"

/* A gap is stored plus 1, so 0 decodes to UINT32_MAX: all remaining items. */
static uint32_t read_gap(struct cursor *stream)
{
    return (uint32_t)cursor_uleb(stream) - 1;
}

void edit_init_reader(struct edit_reader *reader, const struct item_map *map,
                      enum dex_section section, struct cursor *streams)
{
    *reader = (struct edit_reader){.unchanged_count = UINT32_MAX};
    edit_init_state(&reader->state, map, section);
    if (!(map->sections[section].flags & SECTION_EDITS)) {
        reader->failed = map->sections[section].added.count;
        return;
    }
    reader->all_streams = streams;
    reader->streams = streams + get_first_stream(section, map->flags);
    edit_read_gap(reader);
    if (has_implicit_predictions(section))
        reader->hit_count = read_gap(&reader->streams[ROLE_MISSES]);
}

void edit_read_gap(struct edit_reader *reader)
{
    reader->unchanged_count = read_gap(&reader->streams[ROLE_GAPS]);
}

static bool copy_remainder(struct edit_state *state)
{
    return edit_copy_bytes(state,
                           (uint64_t)state->copy_source->masked_bytes.size - state->position);
}

static bool read_seek(struct edit_state *state, struct cursor *arguments)
{
    uint32_t distance = read_difference(arguments);
    if (distance) {
        state->position += distance;
        return true;
    }
    uint32_t code = (uint32_t)cursor_uleb(arguments);
    if (!edit_select_source(state, code ? state->last_old_item + decode_zigzag(code - 1) : NO_ITEM))
        return false;
    state->position = (uint32_t)cursor_uleb(arguments);
    return true;
}

static bool read_literal(struct edit_reader *reader, size_t size)
{
    struct edit_state *state = &reader->state;
    struct buffer *masked_bytes = &state->result.storage;
    if (state->section != DEX_CODE) {
        struct span literal = cursor_take(&reader->streams[ROLE_LITERALS], size);
        buffer_append(masked_bytes, literal.data, literal.size);
        return literal.size;
    }
    if (!buffer_extend(masked_bytes, size))
        return false;
    for (size_t offset = masked_bytes->size - size; offset < masked_bytes->size; offset++) {
        enum code_byte byte_class =
            code_classify_byte(&state->classifier, masked_bytes->data, offset);
        struct cursor *stream =
            &reader->all_streams[get_code_stream(byte_class, state->map->flags)];
        masked_bytes->data[offset] = byte_class == BYTE_ZERO ? 0 : cursor_u8(stream);
    }
    return true;
}

static bool read_step(struct edit_reader *reader, enum step step, uint64_t size, size_t limit)
{
    struct edit_state *state = &reader->state;
    struct buffer *masked_bytes = &state->result.storage;
    struct cursor *arguments = &reader->streams[ROLE_ARGUMENTS];
    if (step == STEP_END)
        return size ? edit_copy_bytes(state, size - 1) : copy_remainder(state);
    if (!edit_copy_bytes(state, size + (step == STEP_CHANGE)))
        return false;
    if (step == STEP_SEEK)
        return read_seek(state, arguments);

    if (step == STEP_CHANGE) {
        masked_bytes->data[masked_bytes->size - 1] += cursor_u8(&reader->streams[ROLE_CHANGES]);
        return true;
    }
    uint64_t length = cursor_uleb(arguments);
    if (length)
        return length <= limit && read_literal(reader, (size_t)length);
    uint8_t first = cursor_u8(arguments);
    return edit_shift_registers(state, first, cursor_u8(arguments));
}

bool edit_read_masked_bytes(struct edit_reader *reader, uint32_t base_item, size_t limit)
{
    struct edit_state *state = &reader->state;
    edit_start_item(state, base_item);
    if (has_only_references(state->section))
        return copy_remainder(state);

    struct cursor *steps = &reader->streams[ROLE_STEPS];
    for (;;) {
        uint64_t code = cursor_uleb(steps);
        enum step step = (enum step)(code % STEP_COUNT);
        if (steps->failed || !read_step(reader, step, code / STEP_COUNT, limit) ||
            state->result.storage.size > limit)
            return false;
        if (step == STEP_END)
            return true;
    }
}

static uint32_t read_number(struct mode_format format, unsigned head, struct cursor *tails)
{
    if (head < format.direct_count)
        return head;
    unsigned page = head - format.direct_count;
    if (page < format.page_count)
        return format.direct_count + 256 * page + cursor_u8(tails);
    return page == format.page_count ? cursor_u16(tails) : cursor_u32(tails);
}

static uint32_t read_added_item(struct edit_reader *reader, uint32_t target, uint32_t number)
{
    struct reference_history *history = &reader->histories[target];
    const struct section_map *sections = reader->state.map->sections;
    uint32_t rank = history->next_rank + decode_zigzag(number);
    if (target == LINE_NUMBERS || rank >= sections[target].added.count) {
        reader->failed = true;
        return NO_ITEM;
    }
    history->next_rank = rank + 1;
    return sections[target].added.items[rank];
}

static uint32_t read_coded_item(struct edit_reader *reader, uint32_t target,
                                const struct item_reference *prediction)
{
    struct reference_history *history = &reader->histories[target];
    unsigned head = cursor_u8(&reader->streams[ROLE_HEADS]);
    enum reference_mode mode = 0;
    while (mode < MODE_ABSOLUTE && head >= get_head_count(mode))
        head -= get_head_count(mode++);
    uint32_t number = read_number(mode_formats[mode], head, &reader->streams[ROLE_TAILS]);

    uint32_t item = number - 1;
    if (mode == MODE_PREDICTION_DELTA)
        item = (prediction ? prediction->item : NO_ITEM) + decode_zigzag(number);
    else if (mode == MODE_LAST_DELTA)
        item = history->last_item + decode_zigzag(number);
    else if (mode == MODE_ADDED)
        item = read_added_item(reader, target, number);
    else if (mode == MODE_RECENT)
        item = history->recent[number % RECENT_COUNT];
    history_move_to_front(history, item,
                          mode == MODE_RECENT ? number % RECENT_COUNT : RECENT_COUNT);
    return item;
}

uint32_t edit_read_reference(struct edit_reader *reader, const struct dex_reference *reference)
{
    struct edit_state *state = &reader->state;
    uint32_t target = reference->target;
    const struct item_reference *prediction = edit_get_prediction(state, reference->at, target);
    bool is_implicit = is_prediction_implicit(state->section, prediction);

    uint32_t item;
    if (is_implicit && reader->hit_count--) {
        item = prediction->item;
    } else {
        if (is_implicit)
            reader->hit_count = read_gap(&reader->streams[ROLE_MISSES]);
        item = read_coded_item(reader, target, prediction);
    }
    if (target != LINE_NUMBERS && item != NO_ITEM && item >= state->map->sections[target].count) {
        reader->failed = true;
        item = NO_ITEM;
    }
    if (item != NO_ITEM)
        reader->histories[target].last_item = item;
    array_push(&state->result.references,
               (struct item_reference){(uint32_t)reference->at, target, item});
    return item;
}
