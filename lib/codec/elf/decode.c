#include "codec/elf/elf_delta.h"

uint32_t elf_delta_map_address(const struct elf_model *model, uint32_t address)
{
    const struct move *move = model->moves.items;
    size_t count = model->moves.count;
    if (!count || address < move->start)
        return address;
    for (; count > 1; count -= count / 2)
        move += move[count / 2].start <= address ? count / 2 : 0;
    return address + move->distance;
}

bool elf_delta_is_local_target(const struct region *region, struct match match, uint32_t target)
{
    uint32_t relative_offset = target - region->address;
    return relative_offset < region->size &&
           relative_offset + region->offset - match.old_offset < match.size;
}

struct prediction {
    const struct elf_model *model;
    struct match match;
    uint8_t *copy;
};

static void predict_reference(void *context, size_t region_index, struct reference reference)
{
    const struct prediction *prediction = context;
    const struct elf_model *model = prediction->model;
    const struct region *old = &model->old.regions[region_index],
                        *new = &model->new_regions[region_index];
    size_t copy_offset = reference.offset - prediction->match.old_offset;
    uint32_t new_offset = (uint32_t)(prediction->match.new_offset + copy_offset);
    uint32_t target = elf_delta_is_local_target(old, prediction->match, reference.target)
                          ? reference.target +
                                reference_get_base(new, REFERENCE_RELATIVE, new_offset) -
                                reference_get_base(old, REFERENCE_RELATIVE, reference.offset)
                          : elf_delta_map_address(model, reference.target);
    uint8_t *word = prediction->copy + copy_offset;
    store_u32(word,
              reference_write_target(reference.kind, load_u32(word),
                                     reference_get_base(new, reference.kind, new_offset), target));
}

void elf_delta_predict_copy(const void *model, struct match match, uint8_t *copy)
{
    struct prediction prediction = {model, match, copy};
    scan_references(&prediction.model->old, match.old_offset, match.old_offset + match.size,
                    predict_reference, &prediction);
}

static bool read_regions(struct cursor *stream, struct elf_model *model)
{
    model->old.address_end = (uint32_t)cursor_uleb(stream);
    uint64_t count = cursor_uleb(stream);
    if (count > MAX_REGIONS)
        return false;
    model->old.region_count = (size_t)count;
    struct cursor file = cursor_at(model->old.bytes, 0);
    for (size_t i = 0; i < count; i++) {
        struct region *old = &model->old.regions[i], *new = &model->new_regions[i];
        old->kind = cursor_u8(stream);
        cursor_skip(&file, cursor_uleb(stream));
        old->offset = (uint32_t)file.at;
        old->size = (uint32_t)cursor_take(&file, cursor_uleb(stream)).size;
        old->address = old->offset + (uint32_t)cursor_sleb(stream);
        new->offset = old->offset + (uint32_t)cursor_sleb(stream);
        new->address = new->offset + (uint32_t)cursor_sleb(stream);
        if (old->kind >= REGION_KIND_COUNT)
            return false;
    }
    return !file.failed && !stream->failed;
}

static void read_moves(struct cursor *streams, move_array *moves)
{
    struct move move = {0, 0};
    while (cursor_left(&streams[ELF_MOVE_STARTS])) {
        move.start += (uint32_t)cursor_uleb(&streams[ELF_MOVE_STARTS]);
        move.distance += (uint32_t)cursor_sleb(&streams[ELF_MOVE_DISTANCES]);
        array_push(moves, move);
    }
}

bool elf_delta_apply(struct span old, struct cursor *streams, uint8_t *new, size_t new_size,
                     struct error *error)
{
    struct elf_model model = {.old.bytes = old};
    if (!read_regions(&streams[ELF_REGIONS], &model))
        return FAIL(error, ERROR_MALFORMED, "a library delta's regions do not fit the old file");
    read_moves(streams, &model.moves);
    bool ok =
        array_check(&model.moves, error) &&
        bytes_apply_predicted(old, elf_delta_predict_copy, &model, streams, new, new_size, error);
    array_free(&model.moves);
    return ok;
}
