#include "codec_fixture.h"

constexpr Patchd__Codec RESOURCES = PATCHD__CODEC__CODEC_RESOURCES;

constexpr uint32_t STRING_COUNT = 400;
constexpr uint32_t UTF8_FLAG = 0x100;

static void append_string(struct buffer *strings, bool is_utf8, size_t length, uint64_t *seed)
{
    for (int i = 0; is_utf8 && i < 2; i++) {
        if (length > 0x7F)
            buffer_u8(strings, (uint8_t)(0x80 | length >> 8));
        buffer_u8(strings, (uint8_t)length);
    }
    if (!is_utf8)
        buffer_u16(strings, (uint16_t)length);
    append_random(strings, is_utf8 ? length : 2 * length, 26, seed);
    buffer_append(strings, "\0", is_utf8 ? 1 : 2);
}

/* Appends a string pool that omits about `omitted_percent` of the seeded strings. */
static void append_pool(struct buffer *file, bool is_utf8, uint64_t seed, size_t omitted_percent)
{
    struct buffer offsets = {}, strings = {};
    for (uint64_t i = 0; i < STRING_COUNT; i++) {
        uint64_t string_seed = seed * STRING_COUNT + i;
        if (next_random_below(&string_seed, 100) < omitted_percent)
            continue;
        buffer_u32(&offsets, (uint32_t)strings.size);
        append_string(&strings, is_utf8, next_random_below(&string_seed, i % 50 ? 60 : 300),
                      &string_seed);
    }
    const uint32_t header[] = {0x001C0001,
                               (uint32_t)(28 + offsets.size + strings.size),
                               (uint32_t)offsets.size / 4,
                               0,
                               is_utf8 ? UTF8_FLAG : 0,
                               (uint32_t)(28 + offsets.size),
                               0};
    buffer_append(file, header, sizeof header);
    buffer_append(file, offsets.data, offsets.size);
    buffer_append(file, strings.data, strings.size);
    buffer_free(&offsets);
    buffer_free(&strings);
}

static struct buffer make_table(uint64_t seed, size_t omitted_percent)
{
    struct buffer file = {};
    buffer_append(&file, "start", 5);
    append_pool(&file, true, seed, omitted_percent);
    append_pool(&file, false, seed + 1, omitted_percent);
    append_random(&file, 1000, 256, &seed);
    return file;
}

TEST(delta_omits_offset_tables)
{
    struct buffer old = make_table(1, 0), new = make_table(1, 10);
    size_t byte_delta_size =
        assert_round_trip(PATCHD__CODEC__CODEC_BYTES, buffer_span(&old), buffer_span(&new));
    assert_in_range(assert_round_trip(RESOURCES, buffer_span(&old), buffer_span(&new)), 1,
                    byte_delta_size * 2 / 3);
    buffer_free(&old);
    buffer_free(&new);
}

TEST(any_old_file_round_trips)
{
    struct buffer unrelated = make_table(7, 0), new = make_table(1, 0);
    assert_round_trip(RESOURCES, SPAN_OF(""), buffer_span(&new));
    assert_round_trip(RESOURCES, buffer_span(&unrelated), buffer_span(&new));
    assert_in_range(assert_round_trip(RESOURCES, buffer_span(&new), buffer_span(&new)), 1, 80);
    buffer_free(&unrelated);
    buffer_free(&new);
}

TEST(malformed_pools_round_trip)
{
    struct buffer old = make_table(1, 0);
    for (uint64_t iteration = 0; iteration < 150; iteration++) {
        uint64_t seed = iteration;
        struct buffer new = {};
        append_edited(&new, buffer_span(&old), (size_t)iteration % 3, &seed);
        new.data[next_random_below(&seed, iteration % 2 ? 40 : 2000)] = (uint8_t)next_random(&seed);
        append_pool(&new, iteration % 2, 3, 0);
        new.size -= next_random_below(&seed, 1000);
        assert_round_trip(RESOURCES, buffer_span(&old), buffer_span(&new));
        buffer_free(&new);
    }
    buffer_free(&old);
}

TEST(other_files_are_unsupported)
{
    const struct span files[] = {SPAN_OF(""), SPAN_OF("text"), SPAN_OF("\x01\x00\x1C\x00")};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct error error;
        struct delta delta = {};
        assert_error(
            codec_encode(RESOURCES, &(struct codec_input){{files[1]}, 1}, files[i], &delta, &error),
            ERROR_UNSUPPORTED, "string pool");
    }
}

TEST(corrupt_deltas_are_decoded_within_bounds)
{
    struct buffer old = make_table(1, 0), new = make_table(1, 5);
    assert_handles_corruption(RESOURCES, buffer_span(&old), buffer_span(&new), 1);
    buffer_free(&old);
    buffer_free(&new);
}

RUN_TESTS(cmocka_unit_test(delta_omits_offset_tables), cmocka_unit_test(any_old_file_round_trips),
          cmocka_unit_test(malformed_pools_round_trip),
          cmocka_unit_test(other_files_are_unsupported),
          cmocka_unit_test(corrupt_deltas_are_decoded_within_bounds))
