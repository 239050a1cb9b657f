/* A token bucket: holds `burst` tokens and gains one every `interval_ms`. {} is a full bucket. */
#pragma once

#include "base/deadline.h"

struct rate_limiter {
    int64_t refill_time;
};

/* Consumes a token and returns 0, or returns the monotonic time in ms of the next token. */
static inline int64_t rate_limiter_take_token(struct rate_limiter *limiter, int burst,
                                              int interval_ms)
{
    int64_t now = monotonic_clock_get_ms();
    int64_t next_token_time = limiter->refill_time - (int64_t)(burst - 1) * interval_ms;
    if (next_token_time > now)
        return next_token_time;
    limiter->refill_time = (limiter->refill_time > now ? limiter->refill_time : now) + interval_ms;
    return 0;
}
