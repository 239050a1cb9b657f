/* A non-owning view of bytes, and unaligned little-endian loads and stores. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "every Android ABI is little-endian");

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define SPAN_OF(literal) ((struct span){(const uint8_t *)(literal), sizeof(literal) - 1})

struct span {
    const uint8_t *data;
    size_t size;
};

static inline bool span_starts_with(struct span span, struct span prefix)
{
    return span.size >= prefix.size &&
           (!prefix.size || memcmp(span.data, prefix.data, prefix.size) == 0);
}

static inline bool span_equal(struct span a, struct span b)
{
    return a.size == b.size && span_starts_with(a, b);
}

static inline size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b)
{
    return a > b ? a : b;
}

#define DEFINE_ACCESS(bits)                                                                        \
    static inline uint##bits##_t load_u##bits(const void *from)                                    \
    {                                                                                              \
        uint##bits##_t value;                                                                      \
        memcpy(&value, from, sizeof value);                                                        \
        return value;                                                                              \
    }                                                                                              \
    static inline void store_u##bits(void *to, uint##bits##_t value)                               \
    {                                                                                              \
        memcpy(to, &value, sizeof value);                                                          \
    }
DEFINE_ACCESS(16)
DEFINE_ACCESS(32)
DEFINE_ACCESS(64)
#undef DEFINE_ACCESS
