/* Deadlines: absolute times on the monotonic clock, in milliseconds. */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <time.h>

#define NO_DEADLINE INT64_MAX

static inline int64_t monotonic_clock_get_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline int64_t deadline_create(int64_t timeout_ms)
{
    return monotonic_clock_get_ms() + timeout_ms;
}

/* Returns the milliseconds until `deadline`, clamped to 0..INT_MAX for use as a poll() timeout. */
static inline int deadline_get_remaining(int64_t deadline)
{
    int64_t remaining = deadline - monotonic_clock_get_ms();
    if (remaining < 0)
        return 0;
    return remaining > INT_MAX ? INT_MAX : (int)remaining;
}
