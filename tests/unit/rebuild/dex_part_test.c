/* Tests the choice of sources and codec for a dex file, and that the result rebuilds. */
#include "format/zip/zip_writer.h"
#include "ipc/message.h"
#include "pack/encode/encode.h"
#include "rebuild/recipe.h"
#include "synthetic_dex.h"
#include "unit.h"

constexpr int MAX_FILE_COUNT = 2;

struct encode_result {
    Patchd__Codec codec; /* of the first file */
    size_t payload_size;
};

static struct synthetic_dex generate_dex(uint32_t first_key, uint32_t key_count)
{
    return synthetic_dex_generate(
        (struct build){.seed = 1, .first_key = first_key, .key_count = key_count});
}

/* Frees the elements of `old` and `new`. */
static struct encode_result encode_and_rebuild(struct synthetic_dex *old, struct synthetic_dex *new,
                                               size_t count)
{
    static char *const names[MAX_FILE_COUNT] = {"classes.dex", "classes2.dex"};
    struct error error;
    struct buffer base_bytes = {}, recipe = {}, payload = {};
    struct zip_writer writer;
    struct apk base = {};
    struct target_entry entries[MAX_FILE_COUNT];
    struct target_output targets[MAX_FILE_COUNT];
    Patchd__Output outputs[MAX_FILE_COUNT], *output_list[MAX_FILE_COUNT];
    zip_writer_init(&writer, zip_append_to_buffer, &base_bytes);
    for (size_t i = 0; i < count; i++) {
        assert_ok(zip_writer_add(&writer, names[i], buffer_span(&old[i].bytes), false, &error));
        entries[i] = (struct target_entry){names[i], .contents = buffer_span(&new[i].bytes)};
        targets[i] = (struct target_output){names[i],    "", PATCHD__ROLE__ROLE_DEX, &base, false,
                                            &entries[i], 1};
        patchd__output__init(output_list[i] = &outputs[i]);
        outputs[i].path = names[i];
    }
    assert_ok(zip_writer_finish(&writer, &error));
    assert_ok(zip_open(buffer_span(&base_bytes), &base.zip, &error));
    assert_ok(encode_outputs(targets, count, &recipe, &payload, &error));

    Patchd__Patch patch = PATCHD__PATCH__INIT;
    patch.outputs = output_list;
    patch.n_outputs = count;
    patch.recipe = span_to_field(buffer_span(&recipe));
    patch.payload_size = payload.size;
    struct rebuild_input input = {&patch, buffer_span(&payload), &base, 1, .files = nullptr};
    Patchd__StagedPatch *staged = rebuild_outputs(&input, &error);
    assert_ok(staged);
    Patchd__Recipe *parsed = recipe_parse(&patch, &error);
    struct encode_result encode_result = {parsed->files[0]->parts[0]->codec, payload.size};

    for (size_t i = 0; i < count; i++) {
        synthetic_dex_free(&old[i]);
        synthetic_dex_free(&new[i]);
    }
    message_free(parsed);
    message_free(staged);
    apk_close(&base);
    zip_writer_free(&writer);
    buffer_free(&base_bytes);
    buffer_free(&recipe);
    buffer_free(&payload);
    return encode_result;
}

TEST(moved_classes_are_encoded_against_their_previous_file)
{
    struct encode_result single_file =
        encode_and_rebuild((struct synthetic_dex[]){generate_dex(0, 200)},
                           (struct synthetic_dex[]){generate_dex(0, 400)}, 1);
    struct encode_result moved = encode_and_rebuild(
        (struct synthetic_dex[]){generate_dex(0, 200), generate_dex(200, 400)},
        (struct synthetic_dex[]){generate_dex(0, 400), generate_dex(400, 200)}, 2);
    assert_int_equal(single_file.codec, PATCHD__CODEC__CODEC_DEX);
    assert_int_equal(moved.codec, PATCHD__CODEC__CODEC_DEX);
    assert_in_range(moved.payload_size, 1, single_file.payload_size / 2);
}

TEST(a_malformed_dex_uses_the_byte_codec)
{
    struct synthetic_dex old = generate_dex(0, 100), new = generate_dex(0, 100);
    new.bytes.size /= 2;
    assert_int_equal(encode_and_rebuild(&old, &new, 1).codec, PATCHD__CODEC__CODEC_BYTES);
}

TEST(any_changed_byte_round_trips)
{
    for (uint64_t iteration = 0; iteration < 40; iteration++) {
        uint64_t seed = iteration;
        struct synthetic_dex old = generate_dex(0, 30), new = generate_dex(0, 31);
        new.bytes.data[next_random(&seed) % new.bytes.size] ^= 0x80;
        assert_int_not_equal(encode_and_rebuild(&old, &new, 1).codec, PATCHD__CODEC__CODEC_LITERAL);
    }
}

RUN_TESTS(cmocka_unit_test(moved_classes_are_encoded_against_their_previous_file),
          cmocka_unit_test(a_malformed_dex_uses_the_byte_codec),
          cmocka_unit_test(any_changed_byte_round_trips))
