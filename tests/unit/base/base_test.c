#include "unit.h"

#include <errno.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/names.h"
#include "base/text.h"

TEST(cursor_fails_permanently_past_the_end)
{
    struct cursor cursor = cursor_at(SPAN_OF("\1\2\3"), 0);
    assert_int_equal(cursor_u16(&cursor), 0x0201);
    assert_int_equal(cursor_u16(&cursor), 0);
    assert_true(cursor.failed);
    cursor_seek(&cursor, 0);
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_true(cursor_at(SPAN_OF("abc"), UINT64_C(1) << 32).failed);
}

TEST(leb128_round_trips)
{
    uint64_t seed = 1;
    for (unsigned i = 0; i < 1000; i++) {
        uint64_t value = next_random(&seed);
        struct buffer bytes = {};
        buffer_uleb(&bytes, value >> i % 64);
        buffer_sleb(&bytes, (int64_t)value >> i % 64);
        struct cursor cursor = cursor_at(buffer_span(&bytes), 0);
        assert_true(cursor_uleb(&cursor) == value >> i % 64);
        assert_true(cursor_sleb(&cursor) == (int64_t)value >> i % 64);
        assert_true(!cursor.failed && !cursor_left(&cursor));
        buffer_free(&bytes);
    }
}

TEST(buffer_refuses_an_impossible_size)
{
    struct error error;
    struct buffer bytes = {};
    buffer_u8(&bytes, 1);
    assert_null(buffer_extend(&bytes, SIZE_MAX));
    buffer_u8(&bytes, 2);
    assert_int_equal(bytes.size, 1);
    assert_error(buffer_check(&bytes, &error), ERROR_SYSTEM, "out of memory");
    buffer_free(&bytes);
}

TEST(errors_gain_context_and_stay_printable)
{
    struct error error;
    errno = ENOSPC;
    error_set_errno(&error, "cannot write %s", "caf\xC3\xA9\x1B[2J\xFF\xC2\x9B");
    error_prefix(&error, "patch %d", 7);
    assert_string_equal(error.message,
                        "patch 7: cannot write caf\xC3\xA9?[2J???: No space left on device");
    assert_int_equal(error.os_error, ENOSPC);
}

TEST(numbers_are_digits_only)
{
    uint64_t number;
    assert_true(text_to_number("0100", 100, &number) && number == 100);
    const char *invalid[] = {"", "-1", "+1", " 1", "1 ", "101", "1e1", "99999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(invalid); i++)
        assert_false(text_to_number(invalid[i], 100, &number));
}

TEST(names_cannot_leave_their_directory)
{
    assert_true(name_is_staged_path("lib/arm64-v8a/libc++_shared.so"));
    const char *paths[] = {"", "/f", "../f", "a/../b", "a//b", "a/", ".part", "a:b", "a\nb"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        assert_false(name_is_staged_path(paths[i]));

    assert_true(name_is_package("com.example.mail_2"));
    const char *packages[] = {"", ".", "..", "a.", "a..b", "a/b", "a.1b", "a-b", "a.*"};
    for (size_t i = 0; i < COUNT_OF(packages); i++)
        assert_false(name_is_package(packages[i]));

    assert_true(name_is_patch_directory("patch-0123abcd"));
    assert_false(name_is_patch_directory("patch-0123abcd/"));
    assert_false(name_is_patch_directory("patch-../../ab"));
}

TEST(reading_stops_at_the_limit)
{
    struct error error;
    struct buffer contents = {};
    assert_error(file_read("/dev/zero", 10000, &contents, &error), ERROR_LIMIT, "10000 bytes");
    buffer_free(&contents);
}

static int compare_ints(const void *a, const void *b)
{
    return COMPARE_NUMBERS(*(const int *)a, *(const int *)b);
}

TEST(an_array_grows_sorts_and_keeps_its_elements_after_a_failure)
{
    AUTO_FREE ARRAY_OF(int) numbers = {};
    assert_null(array_find(&numbers, &(int){1}, compare_ints));
    array_push(&numbers, 1000);
    for (size_t i = 1; i < 1000; i++)
        array_push(&numbers, numbers.items[i - 1] - 1);
    array_sort(&numbers, compare_ints);
    int expected = 1;
    FOR_EACH (number, &numbers)
        assert_int_equal(*number, expected++);
    assert_int_equal(expected, 1001);
    assert_ptr_equal(array_find(&numbers, &(int){7}, compare_ints), numbers.items + 6);

    struct error error;
    assert_false(array_reserve(&numbers, SIZE_MAX / sizeof(int)));
    assert_null(array_push(&numbers, 0));
    assert_int_equal(numbers.count, 1000);
    assert_error(array_check(&numbers, &error), ERROR_SYSTEM, "out of memory");
}

RUN_TESTS(cmocka_unit_test(an_array_grows_sorts_and_keeps_its_elements_after_a_failure),
          cmocka_unit_test(cursor_fails_permanently_past_the_end),
          cmocka_unit_test(leb128_round_trips), cmocka_unit_test(buffer_refuses_an_impossible_size),
          cmocka_unit_test(errors_gain_context_and_stay_printable),
          cmocka_unit_test(numbers_are_digits_only),
          cmocka_unit_test(names_cannot_leave_their_directory),
          cmocka_unit_test(reading_stops_at_the_limit))
