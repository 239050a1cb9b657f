#include <fcntl.h>
#include <libdeflate.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "codec/block.h"
#include "ipc/message.h"
#include "rebuild/output_file.h"
#include "rebuild/part_contents.h"
#include "rebuild/recipe.h"
#include "rebuild_fixture.h"

static bool try_rebuild(const struct rebuild_fixture *fixture, struct error *error)
{
    Patchd__StagedPatch *staged = rebuild_outputs(&fixture->input, error);
    message_free(staged);
    return staged;
}

static void assert_is_fixed_entry(const struct rebuild_fixture *fixture, const char *name,
                                  struct buffer bytes)
{
    const struct zip *fixed = &fixture->builds[BUILD_FIXED].apk.zip;
    struct error error;
    struct buffer expected = {};
    assert_non_null(zip_find(fixed, name));
    assert_ok(zip_extract(fixed, zip_find(fixed, name), &expected, &error));
    assert_true(span_equal(buffer_span(&bytes), buffer_span(&expected)));
    buffer_free(&expected);
    buffer_free(&bytes);
}

static void assert_files_are_fixed(const struct rebuild_fixture *fixture)
{
    assert_is_fixed_entry(fixture, "classes.dex", rebuild_fixture_read_output(fixture, OUT_DEX));
    assert_is_fixed_entry(fixture, "lib/arm64-v8a/libx.so",
                          rebuild_fixture_read_output(fixture, OUT_ARM64));
    const struct zip *fixed = &fixture->builds[BUILD_FIXED].apk.zip;
    struct buffer archive = rebuild_fixture_read_output(fixture, OUT_RESOURCES);
    struct error error;
    struct zip zip;
    assert_ok(zip_open(buffer_span(&archive), &zip, &error));
    assert_int_equal(zip.count, fixed->count - (OUTPUT_COUNT - 1));
    for (const struct zip_entry *entry = zip.entries; entry < zip.entries + zip.count; entry++) {
        struct buffer bytes = {};
        assert_ok(zip_extract(&zip, entry, &bytes, &error));
        assert_is_fixed_entry(fixture, entry->name, bytes);
        assert_true(entry->stored || !zip_find(fixed, entry->name)->stored);
    }
    zip_close(&zip);
    buffer_free(&archive);
}

TEST(outputs_are_rebuilt_and_described)
{
    struct rebuild_fixture *fixture = *state;
    struct error error;
    Patchd__StagedPatch *staged = rebuild_outputs(&fixture->input, &error);
    assert_ok(staged);
    assert_files_are_fixed(fixture);
    assert_true(name_is_patch_directory(staged->directory));
    assert_int_equal(staged->number, 7);
    assert_int_equal(staged->n_files, OUTPUT_COUNT);
    for (size_t i = 0; i < OUTPUT_COUNT; i++) {
        struct buffer bytes = rebuild_fixture_read_output(fixture, i);
        assert_string_equal(staged->files[i]->path, fixture->outputs[i].path);
        assert_string_equal(staged->files[i]->split, fixture->outputs[i].split);
        assert_int_equal(staged->files[i]->role, fixture->outputs[i].role);
        assert_int_equal(staged->files[i]->size, bytes.size);
        assert_int_equal(staged->files[i]->crc32, libdeflate_crc32(0, bytes.data, bytes.size));
        buffer_free(&bytes);
    }

    struct rebuild_input verify_only = fixture->input;
    verify_only.files = nullptr;
    Patchd__StagedPatch *checked = rebuild_outputs(&verify_only, &error);
    assert_true(message_equal(staged, checked));
    message_free(checked);
    message_free(staged);
}

TEST(payload_holds_only_changes_and_is_deterministic)
{
    struct rebuild_fixture *fixture = *state;
    struct error error;
    struct payload_sizes sizes;
    assert_ok(rebuild_get_payload_sizes(&fixture->patch, &sizes, &error));
    assert_int_equal(sizes.dex + sizes.res + sizes.lib + sizes.other, fixture->payload.size);
    assert_in_range(sizes.dex, 1, 600);
    assert_in_range(sizes.res, 1, 2500); /* renamed entries too */
    assert_in_range(sizes.lib, 1, 300);
    assert_in_range(fixture->recipe.size, 1, 330);
    struct buffer recipe = {}, payload = {};
    rebuild_fixture_encode(fixture, &recipe, &payload);
    assert_true(span_equal(buffer_span(&recipe), buffer_span(&fixture->recipe)));
    assert_true(span_equal(buffer_span(&payload), buffer_span(&fixture->payload)));
    buffer_free(&recipe);
    buffer_free(&payload);
}

TEST(a_repacked_base_gives_the_same_outputs)
{
    struct rebuild_fixture *fixture = *state;
    struct error error;
    fixture->installed[0] = fixture->builds[BUILD_REPACKED].apk;
    assert_ok(try_rebuild(fixture, &error));
    assert_files_are_fixed(fixture);
}

TEST(absent_splits_and_outputs_without_descriptor_are_skipped)
{
    struct rebuild_fixture *fixture = *state;
    struct error error;
    fixture->input.apk_count = 1;
    file_close(&fixture->files[OUT_X86]);
    Patchd__StagedPatch *staged = rebuild_outputs(&fixture->input, &error);
    assert_ok(staged);
    assert_int_equal(staged->n_files, 3);
    assert_files_are_fixed(fixture);
    assert_int_equal(lseek(fixture->files[OUT_FEATURE], 0, SEEK_END), 0);
    message_free(staged);
}

TEST(another_base_fails_the_signed_hash)
{
    struct rebuild_fixture *fixture = *state;
    struct error error;
    fixture->installed[0] = fixture->builds[BUILD_ALTERED].apk;
    assert_error(try_rebuild(fixture, &error), ERROR_UNTRUSTED,
                 "cannot rebuild dex/classes.dex: it does not match its signed hash");
}

TEST(a_failed_write_names_the_file)
{
    struct rebuild_fixture *fixture = *state;
    struct error error;
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){700000, limit.rlim_max});
    bool ok = try_rebuild(fixture, &error);
    setrlimit(RLIMIT_FSIZE, &limit);
    assert_error(ok, ERROR_SYSTEM, "cannot write res/resources.apk");
}

TEST(large_aligned_writes_mix_with_small_ones)
{
    constexpr int PAGE = 16 << 10;
    static const size_t ends[] = {100, PAGE, 80 * PAGE + 7, 81 * PAGE, 150 * PAGE, 220 * PAGE + 1};
    struct rebuild_fixture *fixture = *state;
    struct error error;
    struct block bytes;
    assert_ok(block_allocate(&bytes, ends[COUNT_OF(ends) - 1], &error));
    for (size_t offset = 0; offset < bytes.size; offset++)
        bytes.data[offset] = (uint8_t)(offset % 251);
    struct output_file file;
    output_file_init(&file, &fixture->input, OUT_DEX, false);
    for (size_t i = 0, offset = 0; i < COUNT_OF(ends); offset = ends[i++])
        assert_ok(output_file_append(&file, nullptr,
                                     (struct span){bytes.data + offset, ends[i] - offset}, &error));
    assert_ok(output_file_finish(&file, &error));
    output_file_free(&file);

    struct buffer written = rebuild_fixture_read_output(fixture, OUT_DEX);
    assert_true(span_equal(buffer_span(&written), block_get_span(bytes)));
    assert_int_equal(file.size, bytes.size);
    assert_int_equal(file.crc32, libdeflate_crc32(0, bytes.data, bytes.size));
    buffer_free(&written);
    block_free(&bytes);
}

TEST(a_failed_early_sync_fails_the_rebuild)
{
    struct rebuild_fixture *fixture = *state;
    struct error error;
    /* /dev/null accepts writes and fails fdatasync. */
    int null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    assert_int_equal(dup2(null_fd, fixture->files[OUT_DEX]), fixture->files[OUT_DEX]);
    close(null_fd);
    static uint8_t large[1 << 20];
    struct output_file file;
    output_file_init(&file, &fixture->input, OUT_DEX, false);
    assert_ok(output_file_append(&file, nullptr, (struct span){large, sizeof large}, &error));
    assert_ok(output_file_finish(&file, &error));
    assert_error(output_files_describe(&fixture->patch, &file, 1, nullptr, SPAN_OF(""), &error),
                 ERROR_SYSTEM, "cannot sync dex/classes.dex");
    output_file_free(&file);
}

static void assert_recipe_refused(const struct rebuild_fixture *fixture,
                                  const Patchd__Recipe *recipe, enum error_code code,
                                  const char *expected_message)
{
    struct buffer bytes = {};
    message_append(&bytes, recipe);
    Patchd__Patch patch = fixture->patch;
    patch.recipe = span_to_field(buffer_span(&bytes));
    struct rebuild_input input = fixture->input;
    input.patch = &patch;
    input.files = nullptr;
    struct error error;
    assert_error(rebuild_outputs(&input, &error), code, expected_message);
    buffer_free(&bytes);
}

#define ASSERT_REFUSED_WITH(field, value, code, expected_message)                                  \
    do {                                                                                           \
        auto original = (field);                                                                   \
        (field) = (value);                                                                         \
        assert_recipe_refused(fixture, recipe, code, expected_message);                            \
        (field) = original;                                                                        \
    } while (0)

TEST(invalid_recipes_are_refused)
{
    struct rebuild_fixture *fixture = *state;
    struct error error;
    Patchd__Recipe *recipe = recipe_parse(&fixture->patch, &error);
    assert_ok(recipe);
    Patchd__File *archive = recipe->files[OUT_RESOURCES];
    Patchd__Part *part = recipe->files[OUT_X86]->parts[0], *group = archive->parts[1];
    Patchd__Pool *pool = recipe->pools[0];
    ASSERT_REFUSED_WITH(part->codec, 99, ERROR_UNSUPPORTED, "lib/x86/libx.so: it needs codec 99");
    ASSERT_REFUSED_WITH(part->size, MAX_PART_SIZE + 1, ERROR_LIMIT, "the limit is 512 MiB");
    ASSERT_REFUSED_WITH(part->size, part->size + 1, ERROR_MALFORMED, "does not fit");
    ASSERT_REFUSED_WITH(part->hash.len, 31, ERROR_MALFORMED, "no hash");
    ASSERT_REFUSED_WITH(group->size, group->size - 1, ERROR_MALFORMED, "list of entries");
    ASSERT_REFUSED_WITH(group->hash.data[31], (uint8_t)~original, ERROR_UNTRUSTED,
                        "res/resources.apk");
    ASSERT_REFUSED_WITH(archive->archive, false, ERROR_MALFORMED, "is not an archive");
    ASSERT_REFUSED_WITH(recipe->n_files, 1, ERROR_MALFORMED, "has 1 files");
    ASSERT_REFUSED_WITH(pool->size, UINT32_MAX, ERROR_LIMIT, "a pool has");
    ASSERT_REFUSED_WITH(pool->packed_size, 1, ERROR_MALFORMED, "does not describe");
    ASSERT_REFUSED_WITH(pool->delta_count, 2, ERROR_MALFORMED, "does not describe");
    message_free(recipe);
}

TEST(invalid_part_contents_are_refused)
{
    struct rebuild_fixture *fixture = *state;
    struct error error;
    struct base_index base;
    assert_ok(base_index_open(&base, fixture->installed, nullptr, &error));
    const struct {
        struct span stream;
        enum error_code code;
        const char *expected_message;
    } cases[] = {
        {SPAN_OF("\xFF\x7F"), ERROR_LIMIT, "more than 4096"},
        {SPAN_OF("\x01\x7F"), ERROR_WRONG_BASE, "the installed APK lacks"},
        {SPAN_OF("\x00\x01\x01"), ERROR_MALFORMED, "not valid"},
        {SPAN_OF("\x00\x01\x00\x02xy\x05"), ERROR_MALFORMED, "not valid"},
        {SPAN_OF("\x00\x01\x00\x02x\x00\x06"), ERROR_MALFORMED, "not valid"},
        {SPAN_OF("\x00\x01\x00\x02x\x00\x04"), ERROR_MALFORMED, "not valid"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct cursor stream = cursor_at(cases[i].stream, 0);
        struct part_contents contents;
        assert_error(part_contents_read(&stream, &base, true, 5, &contents, &error), cases[i].code,
                     cases[i].expected_message);
        part_contents_free(&contents);
    }
    base_index_close(&base);
}

#define WITH_FIXTURE(test)                                                                         \
    cmocka_unit_test_setup_teardown(test, rebuild_fixture_set_up, rebuild_fixture_tear_down)

RUN_TESTS(WITH_FIXTURE(outputs_are_rebuilt_and_described),
          WITH_FIXTURE(payload_holds_only_changes_and_is_deterministic),
          WITH_FIXTURE(a_repacked_base_gives_the_same_outputs),
          WITH_FIXTURE(absent_splits_and_outputs_without_descriptor_are_skipped),
          WITH_FIXTURE(another_base_fails_the_signed_hash),
          WITH_FIXTURE(a_failed_write_names_the_file),
          WITH_FIXTURE(large_aligned_writes_mix_with_small_ones),
          WITH_FIXTURE(a_failed_early_sync_fails_the_rebuild),
          WITH_FIXTURE(invalid_recipes_are_refused),
          WITH_FIXTURE(invalid_part_contents_are_refused))
