#include "format/apk/res_format.h"

constexpr int CHUNK_PREFIX_SIZE = 8;

bool res_chunk_next(struct cursor *chunks, struct res_chunk *chunk)
{
    if (cursor_left(chunks) < CHUNK_PREFIX_SIZE)
        return false;
    struct cursor prefix = *chunks;
    chunk->type = cursor_u16(&prefix);
    uint16_t header_size = cursor_u16(&prefix);
    chunk->bytes = cursor_take(chunks, cursor_u32(&prefix));
    if (header_size < CHUNK_PREFIX_SIZE || header_size > chunk->bytes.size) {
        cursor_fail(chunks);
        return false;
    }
    chunk->header = cursor_at((struct span){chunk->bytes.data, header_size}, CHUNK_PREFIX_SIZE);
    chunk->body = cursor_at(chunk->bytes, header_size);
    return true;
}

bool string_pool_open(struct res_chunk chunk, struct string_pool *pool)
{
    uint64_t count = cursor_u32(&chunk.header);
    uint64_t style_count = cursor_u32(&chunk.header);
    pool->utf8 = cursor_u32(&chunk.header) & POOL_IS_UTF8;
    struct cursor strings = cursor_at(chunk.bytes, cursor_u32(&chunk.header));
    pool->offsets = cursor_take(&chunk.body, count * 4);
    pool->strings = cursor_take(&strings, cursor_left(&strings));
    struct cursor header_rest = chunk.header, body_rest = chunk.body;
    struct cursor styles = cursor_at(chunk.bytes, cursor_u32(&header_rest));
    pool->style_offsets = cursor_take(&body_rest, style_count * 4);
    pool->styles = cursor_take(&styles, pool->style_offsets.size ? cursor_left(&styles) : 0);
    return chunk.type == RES_STRING_POOL && !chunk.header.failed && !chunk.body.failed &&
           !strings.failed;
}

/* A length is one unit, or two if the first has its top bit set. */
static size_t read_length8(struct cursor *string)
{
    size_t first = cursor_u8(string);
    return first & 0x80 ? (first & 0x7F) << 8 | cursor_u8(string) : first;
}

static uint64_t read_length16(struct cursor *string)
{
    uint64_t first = cursor_u16(string);
    return first & 0x8000 ? (first & 0x7FFF) << 16 | cursor_u16(string) : first;
}

static uint32_t read_code_point(struct cursor *units)
{
    uint32_t unit = cursor_u16(units);
    struct cursor lookahead = *units;
    uint32_t low = cursor_u16(&lookahead);
    if ((unit & 0xFC00) != 0xD800 || (low & 0xFC00) != 0xDC00)
        return unit;
    *units = lookahead;
    return 0x10000 + ((unit & 0x3FF) << 10 | (low & 0x3FF));
}

/* iconv and c16rtomb are unusable here: a static executable has no gconv modules or locales. */
bool res_convert_utf16(struct span utf16, char *text, size_t capacity)
{
    static const uint8_t lead_bits[] = {0x00, 0xC0, 0xE0, 0xF0};
    struct cursor units = cursor_at(utf16, 0);
    size_t size = 0;
    for (uint32_t code_point; (code_point = read_code_point(&units));) {
        size_t continuation_count =
            (size_t)(code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
        if (size + continuation_count + 1 >= capacity) {
            *text = 0;
            return false;
        }
        text[size++] = (char)(lead_bits[continuation_count] | code_point >> 6 * continuation_count);
        while (continuation_count--)
            text[size++] = (char)(0x80 | (code_point >> 6 * continuation_count & 0x3F));
    }
    text[size] = 0;
    return true;
}

bool string_pool_get(const struct string_pool *pool, uint32_t index, char *text, size_t capacity)
{
    *text = 0;
    struct cursor offset = cursor_at(pool->offsets, (uint64_t)index * 4);
    struct cursor string = cursor_at(pool->strings, cursor_u32(&offset));
    if (offset.failed)
        return false;
    if (!pool->utf8) {
        struct span utf16 = cursor_take(&string, 2 * read_length16(&string));
        return !string.failed && res_convert_utf16(utf16, text, capacity);
    }
    read_length8(&string); /* in UTF-16 units */
    struct span bytes = cursor_take(&string, read_length8(&string));
    if (string.failed || bytes.size >= capacity)
        return false;
    memcpy(text, bytes.data, bytes.size);
    text[bytes.size] = 0;
    return true;
}
