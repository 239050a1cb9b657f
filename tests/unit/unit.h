/* cmocka, the headers that must precede it, and assertions for the error convention. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/error.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

#define RUN_TESTS(...)                                                                             \
    int main(void)                                                                                 \
    {                                                                                              \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        return cmocka_run_group_tests(tests, NULL, NULL);                                          \
    }

static inline void check_ok(bool ok, const struct error *error, const char *file, int line)
{
    if (ok)
        return;
    print_error("failed: %s\n", error->message);
    _fail(file, line);
    __builtin_trap();
}

static inline void check_error(bool ok, const struct error *error, enum error_code code,
                               const char *substring, const char *file, int line)
{
    if (!ok && error->code == code && strstr(error->message, substring))
        return;
    print_error("expected error %d with \"%s\", got %d: %s\n", code, substring,
                ok ? 0 : error->code, ok ? "success" : error->message);
    _fail(file, line);
    __builtin_trap();
}

/* Both expect a `struct error error` in scope. */
#define assert_ok(call) check_ok((call), &error, __FILE__, __LINE__)
#define assert_error(call, code, substring)                                                        \
    check_error((call), &error, code, substring, __FILE__, __LINE__)

/* A deterministic pseudo-random generator (SplitMix64). */
static inline uint64_t next_random(uint64_t *seed)
{
    uint64_t value = *seed += 0x9E3779B97F4A7C15;
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9;
    value = (value ^ value >> 27) * 0x94D049BB133111EB;
    return value ^ value >> 31;
}
