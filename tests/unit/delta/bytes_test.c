#include "codec/bytes/bytes.h"
#include "codec_fixture.h"

constexpr Patchd__Codec BYTES = PATCHD__CODEC__CODEC_BYTES;

static struct buffer old, new;

static int free_files(void **)
{
    buffer_free(&old);
    buffer_free(&new);
    return 0;
}

static size_t measure_delta(void)
{
    return assert_round_trip(BYTES, buffer_span(&old), buffer_span(&new));
}

TEST(either_file_may_be_empty)
{
    for (Patchd__Codec codec = PATCHD__CODEC__CODEC_LITERAL; codec <= BYTES; codec++) {
        assert_round_trip(codec, SPAN_OF(""), SPAN_OF(""));
        assert_round_trip(codec, SPAN_OF("old"), SPAN_OF(""));
        assert_round_trip(codec, SPAN_OF(""), SPAN_OF("new"));
    }
}

TEST(identical_files_give_a_minimal_delta)
{
    uint64_t seed = 1;
    append_random(&old, 100000, 256, &seed);
    buffer_append(&new, old.data, old.size);
    assert_in_range(measure_delta(), 1, 24);
}

TEST(unrelated_files_add_bounded_overhead)
{
    uint64_t seed = 2;
    append_random(&old, 100000, 256, &seed);
    append_random(&new, 100000, 256, &seed);
    assert_in_range(measure_delta(), new.size, new.size + 64);
}

TEST(delta_size_is_proportional_to_edit_count)
{
    static const unsigned alphabet_sizes[] = {1, 2, 16, 256};
    for (uint64_t iteration = 0; iteration < 300; iteration++) {
        uint64_t seed = iteration;
        size_t edit_count = next_random_below(&seed, 30);
        free_files(nullptr);
        append_random(&old, next_random_below(&seed, (size_t)1 << iteration % 16),
                      alphabet_sizes[iteration / 16 % 4], &seed);
        append_edited(&new, buffer_span(&old), edit_count, &seed);
        assert_in_range(measure_delta(), 1, 40 + 48 * edit_count);
    }
}

TEST(match_spans_changed_bytes)
{
    uint64_t seed = 3;
    append_random(&old, 100000, 256, &seed);
    buffer_append(&new, "moved", 5);
    for (size_t i = 0; i < old.size; i++)
        buffer_u8(&new, (uint8_t)(old.data[i] + (i % 8 ? 0 : 4)));
    assert_in_range(measure_delta(), 1, 100);
}

TEST(consecutive_deltas_share_streams)
{
    const struct span files[] = {SPAN_OF("the quick brown fox jumps over the lazy dog"),
                                 SPAN_OF(""), SPAN_OF("a quick brown fox jumps over the lazy cat!"),
                                 SPAN_OF("the quick brown box jumps over the lazy dog")};
    struct error error;
    struct delta delta = {};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert_ok(bytes_encode(files[0], files[i], delta.streams, &error));
    struct delta_reader reader;
    delta_init_reader(&delta, &reader);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        uint8_t rebuilt[64];
        assert_ok(bytes_apply(files[0], reader.streams, rebuilt, files[i].size, &error));
        assert_true(span_equal((struct span){rebuilt, files[i].size}, files[i]));
    }
    assert_ok(delta_reader_finish(&reader, &error));
    delta_free(&delta);
}

TEST(specification_example_decodes)
{
    struct cursor streams[BYTES_STREAM_COUNT] = {
        [BYTES_LENGTHS] = cursor_at(SPAN_OF("\x02\x05\x01\x00"), 0),
        [BYTES_SHIFTS] = cursor_at(SPAN_OF("\x04\x74"), 0),
        [BYTES_GAPS] = cursor_at(SPAN_OF("\x06\x00"), 0),
        [BYTES_CORRECTIONS] = cursor_at(SPAN_OF("\xE0"), 0),
        [BYTES_LITERALS] = cursor_at(SPAN_OF("a :"), 0),
    };
    struct error error;
    uint8_t rebuilt[13];
    assert_ok(bytes_apply(SPAN_OF("hello world"), streams, rebuilt, sizeof rebuilt, &error));
    assert_memory_equal(rebuilt, "a world:Hello", sizeof rebuilt);
}

TEST(corrupt_deltas_are_decoded_within_bounds)
{
    uint64_t seed = 4;
    append_random(&old, 5000, 16, &seed);
    append_edited(&new, buffer_span(&old), 20, &seed);
    new.data[new.size / 2]++;
    assert_handles_corruption(BYTES, buffer_span(&old), buffer_span(&new), seed);
    assert_handles_corruption(PATCHD__CODEC__CODEC_LITERAL, SPAN_OF(""), buffer_span(&new), seed);
}

RUN_TESTS(cmocka_unit_test(either_file_may_be_empty),
          cmocka_unit_test_teardown(identical_files_give_a_minimal_delta, free_files),
          cmocka_unit_test_teardown(unrelated_files_add_bounded_overhead, free_files),
          cmocka_unit_test_teardown(delta_size_is_proportional_to_edit_count, free_files),
          cmocka_unit_test_teardown(match_spans_changed_bytes, free_files),
          cmocka_unit_test(consecutive_deltas_share_streams),
          cmocka_unit_test(specification_example_decodes),
          cmocka_unit_test_teardown(corrupt_deltas_are_decoded_within_bounds, free_files))
