#include "codec/dex/edit_state.h"

bool edit_can_select_source(const struct item_index *old, enum dex_section section, uint32_t item)
{
    if (item >= old->counts[section])
        return false;
    struct cursor bytes =
        file_index_get_item(item_index_find_file(old, section, item), section, item);
    return section == DEX_STRING_DATA || cursor_left(&bytes) <= MAX_COPY_SOURCE_SIZE;
}

void edit_init_state(struct edit_state *state, const struct item_map *map, enum dex_section section)
{
    *state = (struct edit_state){.map = map, .section = section};
    for (size_t i = 0; i < dex_section_formats[section].item_size; i++)
        buffer_u8(&state->result.storage, 0);
}

void edit_free_state(struct edit_state *state)
{
    normalized_free(&state->base_item);
    normalized_free(&state->other_item);
    normalized_free(&state->result);
    array_free(&state->predictions);
}

bool edit_check_state(const struct edit_state *state, struct error *error)
{
    if (normalized_has_failed(&state->base_item) || normalized_has_failed(&state->other_item) ||
        normalized_has_failed(&state->result) || state->predictions.failed)
        return FAIL_MEMORY(error);
    return true;
}

void edit_start_item(struct edit_state *state, uint32_t base_item)
{
    if (base_item == NO_ITEM) {
        struct normalized_item previous_base = state->base_item;
        state->base_item = state->result;
        state->base_item.masked_bytes = buffer_span(&state->base_item.storage);
        state->result = previous_base;
    } else {
        normalized_read_renumbered(&state->base_item, state->map, state->section, base_item);
        state->last_old_item = base_item;
    }
    normalized_clear(&state->result);
    state->predictions.count = state->next_prediction = 0;
    state->classifier = (struct code_byte_classifier){};
    state->registers_shifted = false;
    edit_select_source(state, NO_ITEM);
}

bool edit_select_source(struct edit_state *state, uint32_t item)
{
    state->position = 0;
    state->copy_source = &state->base_item;
    if (item == NO_ITEM)
        return true;
    if (!edit_can_select_source(state->map->old, state->section, item))
        return false;
    normalized_read_renumbered(&state->other_item, state->map, state->section, item);
    state->copy_source = &state->other_item;
    state->last_old_item = item;
    return true;
}

bool edit_shift_registers(struct edit_state *state, uint8_t first, uint8_t shift)
{
    if (state->section != DEX_CODE || state->registers_shifted)
        return false;
    state->registers_shifted = true;
    code_shift_registers(state->base_item.storage.data, state->base_item.masked_bytes.size, first,
                         shift);
    return true;
}

static size_t find_first_reference(const struct normalized_item *normalized, uint32_t offset)
{
    size_t low = 0;
    for (size_t high = normalized->references.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (normalized->references.items[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool edit_copy_bytes(struct edit_state *state, uint64_t size)
{
    const struct normalized_item *source = state->copy_source;
    struct cursor cursor = cursor_at(source->masked_bytes, state->position);
    struct span bytes = cursor_take(&cursor, size);
    if (!bytes.size)
        return !size;

    uint32_t shift = (uint32_t)state->result.storage.size - state->position;
    for (size_t i = find_first_reference(source, state->position); i < source->references.count;
         i++) {
        struct item_reference reference = source->references.items[i];
        if (reference.offset >= cursor.at)
            break;
        array_push(&state->predictions, (struct item_reference){reference.offset + shift,
                                                                reference.target, reference.item});
    }
    buffer_append(&state->result.storage, bytes.data, bytes.size);
    state->position = (uint32_t)cursor.at;
    return !state->result.storage.failed;
}

const struct item_reference *edit_get_prediction(struct edit_state *state, size_t offset,
                                                 uint32_t target)
{
    for (; state->next_prediction < state->predictions.count; state->next_prediction++) {
        const struct item_reference *prediction = &state->predictions.items[state->next_prediction];
        if (prediction->offset >= offset)
            return prediction->offset == offset && prediction->target == target ? prediction
                                                                                : nullptr;
    }
    return nullptr;
}
