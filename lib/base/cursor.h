/* The bounds-checked reader for untrusted little-endian bytes. A read past the end returns zeros
 * and sets `failed` permanently, so a parser reads a whole structure and then checks once. */
#pragma once

#include "base/span.h"

struct cursor {
    const uint8_t *data;
    size_t size;
    size_t at;
    bool failed;
};

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->failed = true;
    cursor->at = cursor->size;
}

static inline void cursor_seek(struct cursor *cursor, uint64_t offset)
{
    if (cursor->failed || offset > cursor->size)
        cursor_fail(cursor);
    else
        cursor->at = (size_t)offset;
}

static inline struct cursor cursor_at(struct span span, uint64_t offset)
{
    struct cursor cursor = {span.data, span.size, 0, false};
    cursor_seek(&cursor, offset);
    return cursor;
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return cursor->size - cursor->at;
}

/* Consumes and returns the next `size` bytes, or fails and returns an empty span. */
static inline struct span cursor_take(struct cursor *cursor, uint64_t size)
{
    if (size > cursor_left(cursor)) {
        cursor_fail(cursor);
        return (struct span){cursor->data, 0};
    }
    struct span taken = {size ? cursor->data + cursor->at : cursor->data, (size_t)size};
    cursor->at += taken.size;
    return taken;
}

static inline void cursor_skip(struct cursor *cursor, uint64_t size)
{
    cursor_take(cursor, size);
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    struct span bytes = cursor_take(cursor, 1);
    return bytes.size ? bytes.data[0] : 0;
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    struct span bytes = cursor_take(cursor, 2);
    return bytes.size ? load_u16(bytes.data) : 0;
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    struct span bytes = cursor_take(cursor, 4);
    return bytes.size ? load_u32(bytes.data) : 0;
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    struct span bytes = cursor_take(cursor, 8);
    return bytes.size ? load_u64(bytes.data) : 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (!(byte & 0x80))
            return value;
    }
    cursor_fail(cursor);
    return 0;
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
    size_t start = cursor->at;
    uint64_t value = cursor_uleb(cursor);
    size_t bits = 7 * (cursor->at - start);
    if (bits && bits < 64 && value >> (bits - 1))
        value |= UINT64_MAX << bits;
    return (int64_t)value;
}
