/* Reads the structures that binary XML and resource tables share: chunks, string pools and typed
 * values, as defined in androidfw's ResourceTypes.h. */
#pragma once

#include "base/cursor.h"

constexpr int RES_STRING_POOL = 0x0001;
constexpr int POOL_IS_UTF8 = 1 << 8;

enum res_value_type {
    RES_VALUE_REFERENCE = 0x01,
    RES_VALUE_STRING = 0x03,
    RES_VALUE_FIRST_INTEGER = 0x10,
    RES_VALUE_BOOLEAN = 0x12,
    RES_VALUE_LAST_INTEGER = 0x1F,
};

struct res_chunk {
    uint16_t type;
    struct span bytes;    /* the whole chunk; its offsets are relative to this */
    struct cursor header; /* at the first field after the type and the two sizes */
    struct cursor body;
};

/* Reads the next chunk. Returns false at the end; a malformed chunk also fails `chunks`. */
bool res_chunk_next(struct cursor *chunks, struct res_chunk *chunk);

/* Converts to UTF-8, up to the first NUL. Returns false and writes "" if it exceeds `capacity`. */
bool res_convert_utf16(struct span utf16, char *text, size_t capacity);

struct string_pool {
    struct span offsets;
    struct span strings;               /* to the end of the chunk, so it includes `styles` */
    struct span style_offsets, styles; /* empty if absent or damaged */
    bool utf8;
};

/* Returns false if `chunk` is not a well-formed string pool. */
bool string_pool_open(struct res_chunk chunk, struct string_pool *pool);
/* Copies string `index` as UTF-8. Returns false and writes "" if it is absent, malformed or exceeds
 * `capacity`. */
bool string_pool_get(const struct string_pool *pool, uint32_t index, char *text, size_t capacity);
