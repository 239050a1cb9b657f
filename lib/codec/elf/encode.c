/* The library encoder. It aligns normalized copies of the two files twice, and after each pass
 * derives the moves from the references that match. The first pass zeroes the target of every
 * reference. The second stores each target's new address, as predicted for the old file, which also
 * aligns the tables that contain only references. */
#include "codec/elf/encode.h"

#include "codec/block.h"

enum pass { PASS_ZEROED, PASS_TARGETS, PASS_COUNT };

struct encoder {
    struct elf_model model;
    struct image new;
    ARRAY_OF(struct reference) new_references; /* sorted by offset */
    struct block old_normalized, new_normalized;
    match_array matches;
    move_array votes;
    enum pass pass;
    struct match current_match; /* for add_reference_votes */
};

static void free_encoder(struct encoder *encoder)
{
    array_free(&encoder->model.moves);
    array_free(&encoder->new_references);
    array_free(&encoder->matches);
    array_free(&encoder->votes);
    block_free(&encoder->old_normalized);
    block_free(&encoder->new_normalized);
}

static void add_new_reference(void *context, size_t, struct reference reference)
{
    struct encoder *encoder = context;
    array_push(&encoder->new_references, reference);
}

static int compare_offsets(const void *left, const void *right)
{
    const struct reference *a = left, *b = right;
    return COMPARE_NUMBERS(a->offset, b->offset);
}

static int compare_references(const void *left, const void *right)
{
    const struct reference *a = left, *b = right;
    return a->offset != b->offset ? compare_offsets(a, b) : COMPARE_NUMBERS(a->target, b->target);
}

static void normalize_reference(enum pass pass, uint8_t *file, struct reference reference)
{
    uint8_t *word = file + reference.offset;
    store_u32(word, reference_write_target(reference.kind, load_u32(word), 0,
                                           pass == PASS_ZEROED ? 0 : reference.target));
}

static void normalize_old_reference(void *context, size_t, struct reference reference)
{
    struct encoder *encoder = context;
    reference.target = elf_delta_map_address(&encoder->model, reference.target);
    normalize_reference(encoder->pass, encoder->old_normalized.data, reference);
}

static void normalize_files(struct encoder *encoder)
{
    memcpy(encoder->old_normalized.data, encoder->model.old.bytes.data,
           encoder->old_normalized.size);
    memcpy(encoder->new_normalized.data, encoder->new.bytes.data, encoder->new_normalized.size);
    scan_references(&encoder->model.old, 0, encoder->old_normalized.size, normalize_old_reference,
                    encoder);
    FOR_EACH (reference, &encoder->new_references)
        normalize_reference(encoder->pass, encoder->new_normalized.data, *reference);
}

static void add_vote(struct encoder *encoder, uint32_t old_address, uint32_t new_address)
{
    array_push(&encoder->votes, (struct move){old_address, new_address - old_address});
}

static void add_reference_votes(void *context, size_t region_index, struct reference reference)
{
    struct encoder *encoder = context;
    const struct region *region = &encoder->model.old.regions[region_index];
    struct reference key = reference;
    key.offset += (uint32_t)(encoder->current_match.new_offset - encoder->current_match.old_offset);
    if (encoder->pass == PASS_ZEROED) {
        if (region->kind == REGION_EH_FRAME_HDR || region->kind == REGION_ARM_EXIDX)
            return;
        /* Only .eh_frame_hdr refers to an FDE, so vote for the address of the FDE itself. */
        if (reference.kind == REFERENCE_BACKWARD)
            add_vote(
                encoder, reference_get_base(region, key.kind, reference.offset - 4),
                reference_get_base(&encoder->new.regions[region_index], key.kind, key.offset - 4));
    }
    if (elf_delta_is_local_target(region, encoder->current_match, reference.target))
        return;
    const struct reference *new = array_find(&encoder->new_references, &key, compare_offsets);
    if (new && new->kind == reference.kind)
        add_vote(encoder, reference.target, new->target);
}

static bool run_pass(struct encoder *encoder, struct error *error)
{
    normalize_files(encoder);
    encoder->votes.count = 0;
    if (!bytes_align(block_get_span(encoder->old_normalized),
                     block_get_span(encoder->new_normalized), &encoder->matches, error))
        return false;
    FOR_EACH (match, &encoder->matches) {
        encoder->current_match = *match;
        scan_references(&encoder->model.old, match->old_offset, match->old_offset + match->size,
                        add_reference_votes, encoder);
    }
    return elf_delta_select_moves(&encoder->votes, &encoder->model.moves, error);
}

static void write_difference(struct buffer *stream, uint32_t value, uint32_t base)
{
    buffer_sleb(stream, (int32_t)(value - base));
}

static void write_model(const struct elf_model *model, struct buffer *streams)
{
    struct buffer *stream = &streams[ELF_REGIONS];
    buffer_uleb(stream, model->old.address_end);
    buffer_uleb(stream, model->old.region_count);
    for (size_t i = 0; i < model->old.region_count; i++) {
        const struct region *old = &model->old.regions[i], *new = &model->new_regions[i];
        buffer_u8(stream, (uint8_t)old->kind);
        buffer_uleb(stream, old->offset - (i ? old[-1].offset + old[-1].size : 0));
        buffer_uleb(stream, old->size);
        write_difference(stream, old->address, old->offset);
        write_difference(stream, new->offset, old->offset);
        write_difference(stream, new->address, new->offset);
    }
    struct move previous = {};
    const struct move *moves = model->moves.items;
    for (size_t i = 0; i < model->moves.count; previous = moves[i++]) {
        buffer_uleb(&streams[ELF_MOVE_STARTS], moves[i].start - previous.start);
        write_difference(&streams[ELF_MOVE_DISTANCES], moves[i].distance, previous.distance);
    }
}

/* Overwrites encoder->new_normalized with the predicted copies. */
static void write_bytes(struct encoder *encoder, struct buffer *streams)
{
    struct span old = encoder->model.old.bytes;
    uint8_t *copies = encoder->new_normalized.data;
    FOR_EACH (match, &encoder->matches) {
        memcpy(copies + match->new_offset, old.data + match->old_offset, match->size);
        elf_delta_predict_copy(&encoder->model, *match, copies + match->new_offset);
    }
    bytes_write_delta(old, encoder->new.bytes, &encoder->matches, copies, streams);
}

bool elf_delta_encode(struct span old, struct span new, struct buffer *streams, struct error *error)
{
    CLEANUP(free_encoder) struct encoder encoder = {};
    if (!elf_delta_pair_regions(old, new, &encoder.model.old, &encoder.new, error))
        return false;
    memcpy(encoder.model.new_regions, encoder.new.regions, sizeof encoder.new.regions);
    scan_references(&encoder.new, 0, new.size, add_new_reference, &encoder);
    array_sort(&encoder.new_references, compare_references);
    if (!array_check(&encoder.new_references, error) ||
        !block_allocate(&encoder.old_normalized, old.size, error) ||
        !block_allocate(&encoder.new_normalized, new.size, error))
        return false;
    for (; encoder.pass < PASS_COUNT; encoder.pass++)
        if (!run_pass(&encoder, error))
            return false;
    write_model(&encoder.model, streams);
    write_bytes(&encoder, streams);
    return true;
}
