/* The tests that do not need Tinker's own programs. tests/tinker compares with those. */
#include "unit.h"

#define ZLIB_CONST
#include <zlib.h>

#include "codec/hash.h"
#include "codec/tinker/bsdiff.h"
#include "format/zip/zip_writer.h"
#include "ipc/message.h"
#include "rebuild/tinker/rebuild.h"
#include "tinker.pb-c.h"

#define OLD SPAN_OF("abcdef")

static struct buffer compress_gzip(struct span bytes)
{
    struct buffer compressed = {};
    z_stream stream = {.next_in = bytes.data, .avail_in = (uInt)bytes.size, .avail_out = 256};
    stream.next_out = buffer_extend(&compressed, stream.avail_out);
    assert_int_equal(deflateInit2(&stream, 1, Z_DEFLATED, 16 + MAX_WBITS, 1, 0), Z_OK);
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    compressed.size = stream.total_out;
    deflateEnd(&stream);
    return compressed;
}

/* Builds a bsdiff of two steps. Its sum bytes are all 1, and its literals are XYZ. */
static struct buffer make_bsdiff(const int32_t steps[6], uint64_t size)
{
    uint32_t control[6];
    for (size_t i = 0; i < COUNT_OF(control); i++)
        control[i] = __builtin_bswap32((uint32_t)steps[i]);
    struct buffer streams[] = {
        compress_gzip((struct span){(const uint8_t *)control, sizeof control}),
        compress_gzip(SPAN_OF("\1\1\1\1\1\1\1\1")), compress_gzip(SPAN_OF("XYZ"))};
    struct buffer diff = {};
    buffer_printf(&diff, "MicroMsg");
    buffer_u64(&diff, __builtin_bswap64(streams[0].size));
    buffer_u64(&diff, __builtin_bswap64(streams[1].size));
    buffer_u64(&diff, __builtin_bswap64(size));
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        buffer_append(&diff, streams[i].data, streams[i].size);
        buffer_free(&streams[i]);
    }
    return diff;
}

static bool apply_bsdiff(const int32_t steps[6], struct span expected, struct error *error)
{
    struct buffer diff = make_bsdiff(steps, expected.size);
    struct bsdiff opened;
    uint8_t result[16];
    assert_true(bsdiff_open(buffer_span(&diff), &opened, error));
    assert_in_range(opened.new_size, 0, sizeof result);
    bool ok = bsdiff_apply(&opened, OLD, result, error);
    assert_true(!ok || span_equal((struct span){result, (size_t)opened.new_size}, expected));
    buffer_free(&diff);
    return ok;
}

TEST(bsdiff_adds_nothing_outside_the_old_file)
{
    struct error error;
    assert_ok(apply_bsdiff((int32_t[]){2, 1, -4, 4, 2, 0}, SPAN_OF("bcX\1\1bcYZ"), &error));
    assert_ok(apply_bsdiff((int32_t[]){0, 0, 5, 3, 0, 0}, SPAN_OF("g\1\1"), &error));
    assert_ok(apply_bsdiff((int32_t[]){1, 0, INT32_MIN, 1, 0, 0}, SPAN_OF("b\1"), &error));
}

TEST(bsdiff_refuses_steps_that_do_not_fit)
{
    static const int32_t invalid_steps[][6] = {{-1, 0, 0}, {0, -1, 0}, {11, 0, 0},
                                               {9, 0, 0},  {0, 4, 0},  {1}};
    struct error error;
    for (size_t i = 0; i < COUNT_OF(invalid_steps); i++)
        assert_error(apply_bsdiff(invalid_steps[i], SPAN_OF("0123456789"), &error), ERROR_MALFORMED,
                     "bsdiff");
}

static struct buffer make_zip(struct span contents)
{
    struct error error;
    struct buffer bytes = {};
    struct zip_writer writer;
    zip_writer_init(&writer, zip_append_to_buffer, &bytes);
    assert_ok(zip_writer_add(&writer, "libx.so", contents, false, &error));
    assert_ok(zip_writer_finish(&writer, &error));
    zip_writer_free(&writer);
    return bytes;
}

/* Rebuilds one library from a base that holds `installed`. The signed hash is that of the result
 * for OLD. */
static bool rebuild_library(struct span installed, char *version, struct error *error)
{
    uint8_t hash[CONTENT_HASH_SIZE];
    assert_true(content_hash_compute(SPAN_OF("bcdXYZ"), hash, error));
    Patchd__TinkerEntry entry = PATCHD__TINKER_ENTRY__INIT;
    entry.method = PATCHD__TINKER_ENTRY__METHOD__METHOD_BSDIFF;
    entry.source = "libx.so";
    entry.hash = (ProtobufCBinaryData){sizeof hash, hash};
    Patchd__TinkerFile file = PATCHD__TINKER_FILE__INIT;
    file.kind = PATCHD__TINKER_FILE__KIND__KIND_LIBRARY;
    file.entries = (Patchd__TinkerEntry *[]){&entry};
    Patchd__TinkerRecipe recipe = PATCHD__TINKER_RECIPE__INIT;
    recipe.version = version;
    recipe.files = (Patchd__TinkerFile *[]){&file};
    Patchd__Output output = PATCHD__OUTPUT__INIT;
    output.path = "lib/libx.so";
    Patchd__Patch patch = PATCHD__PATCH__INIT;
    patch.outputs = (Patchd__Output *[]){&output};
    file.n_entries = recipe.n_files = patch.n_outputs = 1;

    struct buffer parts[4] = {make_bsdiff((int32_t[6]){3, 3}, 6), make_zip(installed)};
    parts[2] = make_zip(buffer_span(&parts[0]));
    message_append(&parts[3], &recipe);
    patch.recipe = span_to_field(buffer_span(&parts[3]));
    struct apk base = {};
    assert_true(zip_open(buffer_span(&parts[1]), &base.zip, error));
    struct rebuild_input job = {&patch, buffer_span(&parts[2]), &base, 1, .files = nullptr};
    Patchd__StagedPatch *staged = tinker_rebuild(&job, error);
    bool ok = staged;
    if (staged)
        assert_string_equal(staged->directory, "patch-01234567");
    message_free(staged);
    apk_close(&base);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        buffer_free(&parts[i]);
    return ok;
}

TEST(rebuild_checks_the_signed_hash_and_the_recipe)
{
    struct error error;
    char version[] = "0123456789abcdef0123456789abcdef";
    assert_ok(rebuild_library(OLD, version, &error));
    assert_error(rebuild_library(SPAN_OF("abXdef"), version, &error), ERROR_UNTRUSTED, "libx.so");
    assert_error(rebuild_library(OLD, "../../../../../../../../../../..", &error), ERROR_MALFORMED,
                 "recipe");
}

RUN_TESTS(cmocka_unit_test(bsdiff_adds_nothing_outside_the_old_file),
          cmocka_unit_test(bsdiff_refuses_steps_that_do_not_fit),
          cmocka_unit_test(rebuild_checks_the_signed_hash_and_the_recipe))
