#include <sodium.h>
#include <stdlib.h>

#include "codec/dex/dex_delta_encode.h"
#include "codec/streams.h"
#include "stored_delta.h"
#include "synthetic_dex.h"
#include "unit.h"

/* Allocates exactly bytes.size, so that the sanitizer detects any access past the end. */
static struct span copy_to_heap(struct span bytes)
{
    uint8_t *copy = malloc(max_size(bytes.size, 1));
    assert_non_null(copy);
    if (bytes.size)
        memcpy(copy, bytes.data, bytes.size);
    return (struct span){copy, bytes.size};
}

static struct span generate_file(struct build build)
{
    struct synthetic_dex synthetic = synthetic_dex_generate(build);
    struct span file = copy_to_heap(buffer_span(&synthetic.bytes));
    synthetic_dex_free(&synthetic);
    return file;
}

static void free_file(struct span file)
{
    free((void *)file.data);
}

static void corrupt_byte(struct span bytes, uint64_t *seed)
{
    uint8_t *byte = (uint8_t *)bytes.data + next_random(seed) % max_size(bytes.size, 1);
    uint64_t random_value = next_random(seed);
    *byte = (uint8_t)(random_value % 2 ? random_value >> 8 : *byte + (random_value >> 8) % 5 - 2);
}

enum outcome { REFUSED, DIFFERENT, EXACT };

static enum outcome apply_delta(const struct span *old, size_t count, const struct delta *delta,
                                struct span new)
{
    struct error error = {};
    struct delta_reader reader;
    delta_init_reader(delta, &reader);
    struct buffer subsets[DEX_DELTA_MAX_BASES] = {};
    struct span files[DEX_DELTA_MAX_BASES] = {old[0]};
    bool ok = true;
    for (size_t i = 1; ok && i < count; i++) {
        ok = dex_delta_extract_subset(old[i], reader.streams, &subsets[i], &error);
        files[i] = buffer_span(&subsets[i]);
    }

    struct span result = copy_to_heap(new);
    memset((void *)result.data, 0xAA, result.size);
    ok = ok &&
         dex_delta_apply(files, count, reader.streams, (uint8_t *)result.data, new.size, &error) &&
         delta_reader_finish(&reader, &error);
    bool exact = span_equal(result, new);
    assert_true(ok || error.code == ERROR_MALFORMED || error.code == ERROR_UNSUPPORTED);
    free_file(result);
    for (size_t i = 0; i < count; i++)
        buffer_free(&subsets[i]);
    if (!ok)
        return REFUSED;
    return exact ? EXACT : DIFFERENT;
}

/* Returns the size of the delta before compression. */
static size_t round_trip_files(const struct span *old, size_t count, struct span new)
{
    struct error error;
    struct delta delta = {};
    assert_ok(dex_delta_encode(old, count, new, delta.streams, &error));
    assert_int_equal(apply_delta(old, count, &delta, new), EXACT);
    size_t size = delta_get_size(&delta);
    delta_free(&delta);
    return size;
}

/* Returns the uncompressed delta size in thousandths of the new file's size. */
static size_t round_trip(struct build old_build, struct build new_build)
{
    struct span old = generate_file(old_build);
    struct span new = generate_file(new_build);
    size_t per_mille = 1000 * round_trip_files(&old, 1, new) / max_size(new.size, 1);
    free_file(old);
    free_file(new);
    return per_mille;
}

static struct build revise_build(struct build build, uint32_t changes_per_mille)
{
    build.revision++;
    build.changes_per_mille = changes_per_mille;
    return build;
}

TEST(an_identical_file_gives_a_minimal_delta)
{
    struct build build = {.seed = 1, .key_count = 400};
    assert_int_equal(round_trip(build, build), 0);
}

TEST(empty_and_unrelated_files_round_trip)
{
    const struct build builds[] = {
        {.key_count = 0},
        {.key_count = 1},
        {.seed = 2, .key_count = 150},
        {.seed = 3, .first_key = 500, .key_count = 300},
    };
    for (size_t old = 0; old < COUNT_OF(builds); old++)
        for (size_t new = 0; new < COUNT_OF(builds); new++)
            round_trip(builds[old], builds[new]);
}

TEST(renumbering_is_not_encoded)
{
    struct build build = {.seed = 4, .first_key = 1, .key_count = 400};
    struct build one_more_first = {.seed = 4, .key_count = 401};
    assert_in_range(round_trip(build, one_more_first), 1, 6);
    assert_in_range(round_trip(one_more_first, build), 0, 2);
}

TEST(shifted_minified_names_give_a_small_delta)
{
    struct build build = {
        .seed = 5, .first_key = 1, .key_count = 400, .features = FEATURE_MINIFIED};
    struct build one_more_first = {.seed = 5, .key_count = 401, .features = FEATURE_MINIFIED};
    assert_in_range(round_trip(build, one_more_first), 1, 15);
}

TEST(each_feature_can_be_kept_added_and_removed)
{
    for (unsigned feature = 1; feature < FEATURE_END; feature *= 2) {
        struct build without = {.seed = feature, .key_count = 300};
        struct build with = {.seed = feature, .key_count = 300, .features = feature};
        assert_in_range(round_trip(with, revise_build(with, 10)), 1, 60);
        round_trip(without, revise_build(with, 10));
        round_trip(with, revise_build(without, 10));
    }
}

static struct build make_random_build(uint64_t program, uint32_t max_key_count, uint64_t *seed)
{
    struct build build = {.seed = program};
    build.first_key = (uint32_t)(next_random(seed) % 4);
    build.key_count = max_key_count - (uint32_t)(next_random(seed) % 4);
    build.revision = (uint32_t)next_random(seed);
    build.changes_per_mille = (uint32_t)(next_random(seed) % 200);
    build.version = 35 + (unsigned)(next_random(seed) % 6);
    build.features = (unsigned)(next_random(seed) % FEATURE_END);
    build.features &= (unsigned)next_random(seed);
    return build;
}

TEST(random_revisions_round_trip)
{
    uint64_t seed = 6;
    for (uint32_t program = 0; program < 150; program++) {
        struct build old = make_random_build(program, 4 + program, &seed);
        round_trip(old, make_random_build(program, 4 + program, &seed));
    }
}

TEST(large_files_round_trip_on_two_cores)
{
    struct build build = {.seed = 7, .key_count = 5000};
    assert_in_range(round_trip(build, revise_build(build, 1)), 0, 5);
    assert_in_range(round_trip(build, revise_build(build, 50)), 1, 150);
}

TEST(moved_classes_come_from_the_other_old_files)
{
    for (unsigned features = 0; features <= FEATURE_SHUFFLED; features += FEATURE_SHUFFLED) {
        const struct span candidates[] = {
            generate_file((struct build){.seed = 9, .first_key = 900, .key_count = 50}),
            generate_file(
                (struct build){8, .first_key = 200, .key_count = 200, .features = features}),
            copy_to_heap(SPAN_OF("not a dex")),
            generate_file((struct build){8, .key_count = 200, .features = features}),
        };
        struct span new = generate_file((struct build){8, .key_count = 300, .features = features});
        size_t selected[DEX_DELTA_MAX_BASES];
        assert_int_equal(dex_delta_select_bases(candidates, COUNT_OF(candidates), new, selected),
                         2);
        assert_int_equal(selected[0], 3);
        assert_int_equal(selected[1], 1);

        const struct span old[] = {candidates[3], candidates[1], candidates[0]};
        assert_true(4 * round_trip_files(old, 2, new) < round_trip_files(old, 1, new));
        round_trip_files(old, 3, new);
        free_file(new);
        for (size_t i = 0; i < COUNT_OF(candidates); i++)
            free_file(candidates[i]);
    }
}

TEST(a_non_dex_file_is_refused)
{
    struct error error;
    struct delta delta = {};
    size_t selected[DEX_DELTA_MAX_BASES];
    struct span dex = generate_file((struct build){.key_count = 5});
    const struct span others[] = {{0}, SPAN_OF("PK\3\4")};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        assert_error(dex_delta_encode(&dex, 1, others[i], delta.streams, &error), ERROR_MALFORMED,
                     "not a dex file");
        assert_error(dex_delta_encode(&others[i], 1, dex, delta.streams, &error), ERROR_MALFORMED,
                     "the old file: not a dex file");
        assert_int_equal(dex_delta_select_bases(&dex, 1, others[i], selected), 0);
        assert_int_equal(dex_delta_select_bases(&others[i], 1, dex, selected), 0);
    }
    assert_error(dex_delta_encode(&dex, 0, dex, delta.streams, &error), ERROR_MALFORMED,
                 "1 to 4 old files");
    delta_free(&delta);
    free_file(dex);
}

TEST(a_dex_with_too_many_residual_bytes_is_refused)
{
    constexpr uint32_t PAYLOAD_SIZE = 3 << 20;
    struct error error;
    struct delta delta = {};
    struct synthetic_dex synthetic = synthetic_dex_generate((struct build){.key_count = 5});
    memset(buffer_extend(&synthetic.bytes, PAYLOAD_SIZE), 1, PAYLOAD_SIZE);
    struct span file = buffer_span(&synthetic.bytes);
    assert_error(dex_delta_encode(&file, 1, file, delta.streams, &error), ERROR_UNSUPPORTED,
                 "not in its sections");
    delta_free(&delta);
    synthetic_dex_free(&synthetic);
}

/* Two old files, and a new file with classes from both. */
struct file_set {
    struct span old[2], new;
};

static struct file_set generate_file_set(uint64_t program, uint64_t *seed)
{
    struct build secondary = make_random_build(program, 8, seed);
    secondary.first_key += 8;
    struct file_set files = {.old[1] = generate_file(secondary)};
    files.old[0] = generate_file(make_random_build(program, 8, seed));
    files.new = generate_file(make_random_build(program, 14, seed));
    return files;
}

static void free_file_set(struct file_set files)
{
    free_file(files.old[0]);
    free_file(files.old[1]);
    free_file(files.new);
}

/* Existing bundles must keep applying: if this fails, fix the decoder or the generator, not the
 * delta. */
TEST(a_stored_delta_still_applies)
{
    const struct build build = {.seed = 12, .key_count = 28, .features = FEATURE_MINIFIED};
    struct build first = build;
    struct build secondary = build;
    first.key_count = secondary.key_count = secondary.first_key = 14;
    struct file_set files = {{generate_file(first), generate_file(secondary)},
                             generate_file(revise_build(build, 80))};

    struct delta delta = {};
    for (size_t i = 0; i < COUNT_OF(stored_delta); i++) {
        size_t size = stored_delta[i] ? strlen(stored_delta[i]) / 2 : 0;
        if (size)
            assert_int_equal(sodium_hex2bin(buffer_extend(&delta.streams[i], size), size,
                                            stored_delta[i], 2 * size, nullptr, nullptr, nullptr),
                             0);
    }
    assert_int_equal(apply_delta(files.old, 2, &delta, files.new), EXACT);
    delta_free(&delta);
    free_file_set(files);
}

static void corrupt_delta(struct delta *delta, uint64_t *seed)
{
    struct buffer *stream;
    do
        stream = &delta->streams[next_random(seed) % DEX_DELTA_STREAMS];
    while (!stream->size);
    corrupt_byte(buffer_span(stream), seed);
}

/* The next two tests are mainly for the sanitizers, which report out-of-bounds accesses. */
TEST(corrupt_deltas_and_bases_stay_within_their_buffers)
{
    uint64_t seed = 10;
    size_t outcomes[EXACT + 1] = {};
    for (uint64_t program = 0; program < 200; program++) {
        struct error error;
        struct delta delta = {};
        struct file_set files = generate_file_set(program, &seed);
        assert_ok(dex_delta_encode(files.old, 2, files.new, delta.streams, &error));
        assert_int_equal(apply_delta(files.old, 2, &delta, files.new), EXACT);
        assert_int_not_equal(
            apply_delta(files.old, 2, &delta, (struct span){files.new.data, files.new.size / 2}),
            EXACT);

        for (size_t round = 0; round < 20; round++) {
            struct delta copy = {};
            for (size_t i = 0; i < DEX_DELTA_STREAMS; i++)
                buffer_append(&copy.streams[i], delta.streams[i].data, delta.streams[i].size);
            if (round < 12)
                corrupt_delta(&copy, &seed);
            else
                corrupt_byte(files.old[round % 2], &seed);
            outcomes[apply_delta(files.old, 2, &copy, files.new)]++;
            delta_free(&copy);
        }
        delta_free(&delta);
        free_file_set(files);
    }
    assert_true(outcomes[REFUSED] > 500 && outcomes[DIFFERENT] > 500);
}

TEST(the_encoder_handles_corrupt_files)
{
    uint64_t seed = 11;
    size_t outcomes[EXACT + 1] = {};
    for (uint64_t program = 0; program < 600; program++) {
        struct error error;
        struct delta delta = {};
        size_t selected[DEX_DELTA_MAX_BASES];
        struct file_set files = generate_file_set(program, &seed);
        for (size_t i = 0; i < 3; i++)
            corrupt_byte(program % 3 ? files.old[program % 2] : files.new, &seed);
        assert_in_range(dex_delta_select_bases(files.old, 2, files.new, selected), 0, 2);
        bool encoded = dex_delta_encode(files.old, 2, files.new, delta.streams, &error);
        outcomes[encoded ? apply_delta(files.old, 2, &delta, files.new) : REFUSED]++;
        delta_free(&delta);
        free_file_set(files);
    }
    assert_true(outcomes[REFUSED] > 50 && outcomes[EXACT] > 200);
}

RUN_TESTS(cmocka_unit_test(an_identical_file_gives_a_minimal_delta),
          cmocka_unit_test(empty_and_unrelated_files_round_trip),
          cmocka_unit_test(renumbering_is_not_encoded),
          cmocka_unit_test(shifted_minified_names_give_a_small_delta),
          cmocka_unit_test(each_feature_can_be_kept_added_and_removed),
          cmocka_unit_test(random_revisions_round_trip),
          cmocka_unit_test(large_files_round_trip_on_two_cores),
          cmocka_unit_test(moved_classes_come_from_the_other_old_files),
          cmocka_unit_test(a_non_dex_file_is_refused),
          cmocka_unit_test(a_dex_with_too_many_residual_bytes_is_refused),
          cmocka_unit_test(a_stored_delta_still_applies),
          cmocka_unit_test(corrupt_deltas_and_bases_stay_within_their_buffers),
          cmocka_unit_test(the_encoder_handles_corrupt_files))
