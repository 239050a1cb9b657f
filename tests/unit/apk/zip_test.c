#include "unit.h"

#include "apk/fixture.h"
#include "base/text.h"
#include "base/zip_end.h"

constexpr int CENTRAL_METHOD = 10;
constexpr int CENTRAL_PACKED_SIZE = 20;
constexpr int CENTRAL_SIZE = 24;
constexpr int CENTRAL_NAME = 46;

#define TEXT "to be, to be, to be, to be, to be, to be, to be, to be, to be, to be, to be, or not"

static struct buffer build_sample_zip(void)
{
    return fixture_build_zip((struct fixture_entry[]){
        {"b.txt", SPAN_OF(TEXT), false},
        {"a.txt", SPAN_OF("stored"), true},
        {"directory/", SPAN_OF(""), true},
        {"assets/\xE6\x97\xA5\xE6\x9C\xAC", SPAN_OF(""), false},
        {0},
    });
}

/* Returns the first central directory record. */
static uint8_t *find_first_record(const struct buffer *bytes)
{
    struct error error;
    struct zip_end end;
    assert_ok(zip_end_find(buffer_span(bytes), &end, &error));
    return (uint8_t *)end.directory.data;
}

static void assert_entry_equals(const struct zip *zip, const char *name, struct span expected)
{
    struct error error;
    struct buffer contents = {};
    assert_non_null(zip_find(zip, name));
    assert_ok(zip_extract(zip, zip_find(zip, name), &contents, &error));
    assert_true(span_equal(buffer_span(&contents), expected));
    buffer_free(&contents);
}

/* Opens the zip, extracts every entry, and frees `bytes`. */
static bool extract_all_entries(struct buffer bytes, struct error *error)
{
    struct zip zip;
    struct buffer contents = {};
    bool ok = zip_open(buffer_span(&bytes), &zip, error);
    for (size_t i = 0; ok && i < zip.count; i++)
        ok = zip_extract(&zip, &zip.entries[i], &contents, error);
    zip_close(&zip);
    buffer_free(&contents);
    buffer_free(&bytes);
    return ok;
}

TEST(entries_are_sorted_and_exclude_directories)
{
    struct error error;
    struct buffer bytes = build_sample_zip();
    struct zip zip;
    assert_ok(zip_open(buffer_span(&bytes), &zip, &error));
    assert_int_equal(zip.count, 3);
    assert_string_equal(zip.entries[0].name, "a.txt");
    assert_true(zip.entries[2].packed_size < zip.entries[2].size);
    assert_entry_equals(&zip, "a.txt", SPAN_OF("stored"));
    assert_entry_equals(&zip, "b.txt", SPAN_OF(TEXT));
    assert_entry_equals(&zip, "assets/\xE6\x97\xA5\xE6\x9C\xAC", SPAN_OF(""));
    assert_null(zip_find(&zip, "directory/"));
    zip_close(&zip);
    buffer_free(&bytes);
}

TEST(stored_entries_are_aligned_also_when_copied)
{
    struct error error;
    struct buffer first = fixture_build_zip((struct fixture_entry[]){
        {"z", SPAN_OF("1"), true},
        {"yy", SPAN_OF("12"), true},
        {"lib/x86/liba.so", SPAN_OF("123"), true},
        {"deflated", SPAN_OF(TEXT), false},
        {0},
    });
    struct zip source, copy;
    struct buffer second = {};
    struct zip_writer writer;
    zip_writer_init(&writer, zip_append_to_buffer, &second);
    assert_ok(zip_open(buffer_span(&first), &source, &error));
    for (size_t i = 0; i < source.count; i++)
        assert_ok(zip_writer_copy(&writer, &source, &source.entries[i], &error));
    assert_ok(zip_writer_finish(&writer, &error));

    assert_ok(zip_open(buffer_span(&second), &copy, &error));
    assert_entry_equals(&copy, "deflated", SPAN_OF(TEXT));
    for (size_t i = 1; i < copy.count; i++) {
        struct span packed;
        assert_ok(zip_get_packed_bytes(&copy, &copy.entries[i], &packed, &error));
        assert_int_equal((packed.data - second.data) % (i == 1 ? 16384 : 4), 0);
    }
    zip_writer_free(&writer);
    zip_close(&source);
    zip_close(&copy);
    buffer_free(&first);
    buffer_free(&second);
}

TEST(more_than_65535_entries_round_trip)
{
    constexpr int COUNT = 70000;
    struct error error;
    struct buffer bytes = {};
    struct zip_writer writer;
    zip_writer_init(&writer, zip_append_to_buffer, &bytes);
    for (int i = 0; i < COUNT; i++) {
        char name[16];
        text_format(name, sizeof name, "%d", i);
        assert_ok(zip_writer_add(&writer, name, SPAN_OF("x"), true, &error));
    }
    assert_ok(zip_writer_finish(&writer, &error));
    struct zip zip;
    assert_ok(zip_open(buffer_span(&bytes), &zip, &error));
    assert_int_equal(zip.count, COUNT);
    assert_entry_equals(&zip, "69999", SPAN_OF("x"));
    zip_close(&zip);
    zip_writer_free(&writer);
    buffer_free(&bytes);
}

TEST(names_that_android_refuses_are_refused)
{
    struct error error;
    assert_error(
        extract_all_entries(fixture_build_zip((struct fixture_entry[]){
                                {"a", SPAN_OF("1"), true}, {"a", SPAN_OF("2"), true}, {0}}),
                            &error),
        ERROR_MALFORMED, "holds a twice");
    static const uint8_t bad_bytes[] = {0x00, 0x80, 0xC3, 0xFF};
    for (size_t i = 0; i < COUNT_OF(bad_bytes); i++) {
        struct buffer bytes = build_sample_zip();
        find_first_record(&bytes)[CENTRAL_NAME + 1] = bad_bytes[i];
        assert_error(extract_all_entries(bytes, &error), ERROR_MALFORMED, "not UTF-8");
    }
    struct buffer renamed = build_sample_zip();
    find_first_record(&renamed)[CENTRAL_NAME] = 'c';
    assert_error(extract_all_entries(renamed, &error), ERROR_MALFORMED, "c.txt is not where");
}

TEST(errors_name_the_corrupt_field)
{
    static const struct {
        size_t offset;
        uint32_t value;
        enum error_code code;
        const char *expected_message;
    } cases[] = {
        {0, 0, ERROR_MALFORMED, "directory is damaged"},
        {16, 1, ERROR_MALFORMED, "CRC"},
        {CENTRAL_PACKED_SIZE, 1 << 20, ERROR_MALFORMED, "impossible size"},
        {CENTRAL_SIZE, 1 << 30, ERROR_MALFORMED, "impossible size"},
        {CENTRAL_SIZE, UINT32_MAX, ERROR_MALFORMED, "directory is damaged"},
        {CENTRAL_SIZE, 5, ERROR_MALFORMED, "does not inflate"},
        {CENTRAL_SIZE, 500, ERROR_MALFORMED, "does not inflate"},
    };
    struct error error;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer bytes = build_sample_zip();
        store_u32(find_first_record(&bytes) + cases[i].offset, cases[i].value);
        assert_error(extract_all_entries(bytes, &error), cases[i].code, cases[i].expected_message);
    }
}

TEST(an_unknown_method_is_refused_only_if_the_entry_does_not_inflate)
{
    struct error error;
    for (int stored = 0; stored < 2; stored++) {
        struct buffer bytes =
            fixture_build_zip((struct fixture_entry[]){{"a.txt", SPAN_OF(TEXT), stored}, {}});
        find_first_record(&bytes)[CENTRAL_METHOD] = 12;
        struct zip zip;
        assert_ok(zip_open(buffer_span(&bytes), &zip, &error));
        assert_int_equal(zip.entries->stored, stored);
        assert_entry_equals(&zip, "a.txt", SPAN_OF(TEXT));
        struct span packed;
        assert_ok(zip_get_packed_bytes(&zip, zip.entries, &packed, &error));
        bytes.data[packed.data - bytes.data] = 0xFF; /* a reserved deflate block type */
        zip_close(&zip);
        assert_error(extract_all_entries(bytes, &error), ERROR_UNSUPPORTED, "method 12");
    }
}

TEST(a_huge_entry_is_refused_before_allocation)
{
    struct error error;
    struct buffer contents = {};
    struct zip_entry huge = {.name = "huge", .size = (UINT64_C(1) << 32) + 1};
    assert_error(zip_extract(&(struct zip){}, &huge, &contents, &error), ERROR_LIMIT, "1024 MiB");
    assert_null(contents.data);
}

TEST(mutations_are_read_or_refused)
{
    struct error error;
    struct buffer original = build_sample_zip();
    uint64_t seed = 2;
    int accepted_count = 0;
    for (int i = 0; i < 20000; i++) {
        if (extract_all_entries(fixture_mutate_bytes(buffer_span(&original), &seed), &error))
            accepted_count++;
        else
            assert_int_not_equal(error.code, ERROR_SYSTEM);
    }
    assert_in_range(accepted_count, 1000, 19000);
    buffer_free(&original);
}

RUN_TESTS(cmocka_unit_test(entries_are_sorted_and_exclude_directories),
          cmocka_unit_test(stored_entries_are_aligned_also_when_copied),
          cmocka_unit_test(more_than_65535_entries_round_trip),
          cmocka_unit_test(names_that_android_refuses_are_refused),
          cmocka_unit_test(errors_name_the_corrupt_field),
          cmocka_unit_test(an_unknown_method_is_refused_only_if_the_entry_does_not_inflate),
          cmocka_unit_test(a_huge_entry_is_refused_before_allocation),
          cmocka_unit_test(mutations_are_read_or_refused))
