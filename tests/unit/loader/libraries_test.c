/* Selection of the ABI of a patch's libraries. The ARM builds run this test too. */
#include "base/span.h"
#include "libraries.h"
#include "unit.h"

static const struct patchd_file files[] = {
    {"/p/lib/armeabi/liba.so", PATCHD_LIBRARY, ""},
    {"/p/lib/armeabi-v7a/liba.so", PATCHD_LIBRARY, ""},
    {"/p/lib/arm64-v8a/liba.so", PATCHD_LIBRARY, ""},
    {"/p/lib/x86_64/liba.so", PATCHD_LIBRARY, ""},
};

static const char *get_abi_of_first_files(size_t count)
{
    const char *abi = libraries_get_abi(&(struct patchd_patch){1, "/p", files, count});
    return abi ? abi : "none";
}

TEST(the_best_supported_abi_is_selected)
{
    assert_string_equal(get_abi_of_first_files(0), "none");
#if defined(__arm__)
    assert_string_equal(get_abi_of_first_files(1), "armeabi");
    assert_string_equal(get_abi_of_first_files(COUNT_OF(files)), "armeabi-v7a");
#elif defined(__aarch64__)
    assert_string_equal(get_abi_of_first_files(2), "none");
    assert_string_equal(get_abi_of_first_files(COUNT_OF(files)), "arm64-v8a");
#elif defined(__x86_64__)
    assert_string_equal(get_abi_of_first_files(3), "none");
    assert_string_equal(get_abi_of_first_files(COUNT_OF(files)), "x86_64");
#endif
}

RUN_TESTS(cmocka_unit_test(the_best_supported_abi_is_selected))
