/* Speeds up finding an item by its offset, among ascending item offsets. */
#pragma once

#include <stdint.h>

/* Divides the `size` + 1 offsets from `start` into at most `count` + 1 buckets of 1 << shift, and
 * returns the shift. Sets buckets[i] to the index in `offsets` of the first item in bucket i or
 * later, up to i = (size >> shift) + 1. `buckets` must hold `count` + 2 zeros. */
static inline unsigned dex_fill_offset_buckets(const uint32_t *offsets, uint32_t count,
                                               uint32_t start, uint32_t size, uint32_t *buckets)
{
    unsigned shift = 0;
    while (size >> shift > count)
        shift++;
    for (uint32_t i = 0; i < count; i++)
        buckets[((offsets[i] - start) >> shift) + 1]++;
    for (uint32_t i = 0; i <= size >> shift; i++)
        buckets[i + 1] += buckets[i];
    return shift;
}
