#include "codec/tinker/bsdiff.h"

#define ZLIB_CONST
#include <zlib.h>

#include "base/cursor.h"

constexpr int GZIP_ONLY = 16; /* added to zlib's window bits */
/* Steps allowed beyond one for each output byte. Bounds the time, since a step may write nothing.
 */
constexpr size_t MAX_EMPTY_STEPS = 1 << 20;

static bool read_exactly(z_stream *stream, void *output, uint32_t size)
{
    stream->next_out = output;
    stream->avail_out = size;
    if (size)
        inflate(stream, Z_NO_FLUSH);
    return !stream->avail_out;
}

/* Adds `count` bytes of `old` from `position` to `output`. Bytes outside `old` count as 0. */
static void add_old_bytes(uint8_t *restrict output, uint32_t count, struct span old,
                          int64_t position)
{
    int64_t start = position < 0 ? 0 : position;
    int64_t end = position + count < (int64_t)old.size ? position + count : (int64_t)old.size;
    if (start >= end)
        return;
    const uint8_t *restrict input = old.data + start;
    output += start - position;
    for (size_t i = 0; i < (size_t)(end - start); i++)
        output[i] = (uint8_t)(output[i] + input[i]);
}

static bool run_steps(z_stream *streams, struct span old, uint8_t *result, size_t size)
{
    int64_t position = 0;
    size_t steps_left = size + MAX_EMPTY_STEPS;
    for (size_t offset = 0; offset < size; steps_left--) {
        uint32_t step[3]; /* big-endian: sum size, literal size, signed seek in the old file */
        if (!steps_left || !read_exactly(&streams[BSDIFF_CONTROL], step, sizeof step))
            return false;
        uint32_t sum_size = __builtin_bswap32(step[0]);
        uint32_t literal_size = __builtin_bswap32(step[1]);
        if ((uint64_t)sum_size + literal_size > size - offset ||
            !read_exactly(&streams[BSDIFF_SUMS], result + offset, sum_size) ||
            !read_exactly(&streams[BSDIFF_LITERALS], result + offset + sum_size, literal_size))
            return false;
        add_old_bytes(result + offset, sum_size, old, position);
        offset += sum_size + literal_size;
        position += (int64_t)sum_size + (int32_t)__builtin_bswap32(step[2]);
    }
    return true;
}

bool bsdiff_open(struct span bytes, struct bsdiff *diff, struct error *error)
{
    struct cursor cursor = cursor_at(bytes, 0);
    if (!span_equal(cursor_take(&cursor, 8), SPAN_OF("MicroMsg")))
        return FAIL(error, ERROR_UNSUPPORTED,
                    "not Tinker's bsdiff; a custom differ's files can only be read by the app");
    uint64_t control_size = __builtin_bswap64(cursor_u64(&cursor));
    uint64_t sums_size = __builtin_bswap64(cursor_u64(&cursor));
    diff->new_size = __builtin_bswap64(cursor_u64(&cursor));
    diff->compressed[BSDIFF_CONTROL] = cursor_take(&cursor, control_size);
    diff->compressed[BSDIFF_SUMS] = cursor_take(&cursor, sums_size);
    diff->compressed[BSDIFF_LITERALS] = cursor_take(&cursor, cursor_left(&cursor));
    return (!cursor.failed && diff->new_size <= INT32_MAX) ||
           FAIL(error, ERROR_MALFORMED, "the bsdiff's header is cut short or damaged");
}

bool bsdiff_apply(const struct bsdiff *diff, struct span old, uint8_t *result, struct error *error)
{
    z_stream streams[BSDIFF_STREAMS] = {};
    bool ok = true;
    for (size_t i = 0; ok && i < BSDIFF_STREAMS; i++) {
        streams[i].next_in = diff->compressed[i].data;
        streams[i].avail_in = (uInt)diff->compressed[i].size;
        ok = inflateInit2(&streams[i], MAX_WBITS + GZIP_ONLY) == Z_OK || FAIL_MEMORY(error);
    }
    ok = ok && (run_steps(streams, old, result, (size_t)diff->new_size) ||
                FAIL(error, ERROR_MALFORMED, "the bsdiff is cut short or damaged"));
    for (size_t i = 0; i < BSDIFF_STREAMS; i++)
        inflateEnd(&streams[i]);
    return ok;
}
