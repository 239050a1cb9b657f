/* Fuzzes the codecs on uncompressed streams. The input's parts are a header, the old files, and
 * either the streams of a delta to decode or a new file to encode and decode. The header has one
 * byte each for the codec, the number of additional old files and the encode flag, then the new
 * size in 32 bits.
 *
 * The targets `delta` and `dex_delta` differ only in their seeds. */
#include "codec/codec.h"
#include "codec/dex/dex_delta_encode.h"
#include "harness.h"

/* A delta is signed, so a large declared size is valid; this limit keeps each run short. */
constexpr size_t MAX_NEW_SIZE = 1 << 18;

static bool apply_delta(Patchd__Codec codec, struct codec_input old, struct delta_reader *delta,
                        uint8_t *new, size_t new_size)
{
    struct error error;
    for (size_t i = 1; i < old.count; i++) {
        struct buffer subset = {};
        bool ok = dex_delta_extract_subset(old.files[i], delta->streams + FIRST_CODEC_STREAM,
                                           &subset, &error);
        old.files[i] = fuzz_take_buffer(&subset);
        if (!fuzz_check_result(ok, &error))
            return false;
    }
    return fuzz_check_result(codec_apply(codec, &old, delta, new, new_size, &error), &error);
}

static void check_round_trip(Patchd__Codec codec, const struct codec_input *old, struct span new)
{
    struct error error;
    struct delta delta = {};
    bool is_dex = codec == PATCHD__CODEC__CODEC_DEX;
    size_t selected_indexes[DEX_DELTA_MAX_BASES];
    if (is_dex)
        dex_delta_select_bases(old->files, old->count, new, selected_indexes);
    if (!fuzz_check_result(codec_encode(codec, old, new, &delta, &error), &error))
        return;
    struct delta_reader reader;
    delta_init_reader(&delta, &reader);
    uint8_t *rebuilt = fuzz_allocate(new.size);
    bool is_exact = apply_delta(codec, *old, &reader, rebuilt, new.size) &&
                    span_equal((struct span){rebuilt, new.size}, new);
    /* The dex codec guarantees an exact result only for files that a compiler could have
     * written. */
    REQUIRE(is_exact || is_dex);
    delta_free(&delta);
}

void fuzz_run_input(struct span input)
{
    struct cursor parts = cursor_at(input, 0);
    struct cursor header = cursor_at(fuzz_read_part(&parts), 0);
    Patchd__Codec codec = cursor_u8(&header);
    size_t additional_count = cursor_u8(&header) % DEX_DELTA_MAX_BASES;
    struct codec_input old = {.count =
                                  1 + (codec == PATCHD__CODEC__CODEC_DEX ? additional_count : 0)};
    for (size_t i = 0; i < old.count; i++)
        old.files[i] = fuzz_copy_part(&parts);
    if (cursor_u8(&header) == 1) {
        check_round_trip(codec, &old, fuzz_copy_part(&parts));
        return;
    }
    struct delta_reader reader = {};
    for (size_t i = FIRST_CODEC_STREAM; i < STREAM_COUNT; i++)
        reader.streams[i] = cursor_at(fuzz_copy_part(&parts), 0);
    size_t new_size = cursor_u32(&header) % MAX_NEW_SIZE;
    apply_delta(codec, old, &reader, fuzz_allocate(new_size), new_size);
}
