#include "codec/pool.h"

#include <zstd.h>

/* zstd's highest levels compress 2 to 4 MB/s, which is too slow for a pool of whole files. */
constexpr size_t MAX_HIGH_LEVEL_SIZE = 2 << 20;
constexpr int HIGH_LEVEL = 19;
constexpr int FAST_LEVEL = 12;
/* A pool up to this size is compressed once for each block split threshold. */
constexpr size_t MAX_SEARCH_SIZE = 64 << 10;

struct layout {
    struct buffer bytes;
    size_t stream_ends[STREAM_COUNT]; /* offset in `bytes` after each stream of the last delta */
};

/* Writes the unpacked pool: the stream masks, the stream sizes and the streams. */
static bool serialize_deltas(const struct delta *deltas, size_t count, struct layout *layout,
                             struct error *error)
{
    CLEANUP(buffer_free) struct buffer sizes = {};
    for (size_t i = 0; i < count; i++) {
        uint64_t stream_mask = 0;
        for (size_t stream = 0; stream < STREAM_COUNT; stream++)
            stream_mask |= (uint64_t)(deltas[i].streams[stream].size != 0) << stream;
        buffer_uleb(&sizes, stream_mask);
    }
    for (size_t stream = 0; stream < STREAM_COUNT; stream++)
        for (size_t i = 0; i < count; i++)
            if (deltas[i].streams[stream].size)
                buffer_uleb(&sizes, deltas[i].streams[stream].size);
    buffer_uleb(&layout->bytes, sizes.size);
    buffer_append(&layout->bytes, sizes.data, sizes.size);
    for (size_t stream = 0; stream < STREAM_COUNT; stream++) {
        for (size_t i = 0; i < count; i++)
            buffer_append(&layout->bytes, deltas[i].streams[stream].data,
                          deltas[i].streams[stream].size);
        layout->stream_ends[stream] = layout->bytes.size;
    }
    return buffer_check(&sizes, error) && buffer_check(&layout->bytes, error);
}

/* A zstd block has one set of entropy tables, so each stream of at least `split_threshold` bytes
 * gets blocks of its own. */
static bool compress_frame(ZSTD_CCtx *zstd, const struct layout *layout, size_t split_threshold,
                           struct buffer *packed, struct error *error)
{
    size_t size = layout->bytes.size;
    if (!buffer_reserve(packed, ZSTD_compressBound(size) + 4 * STREAM_COUNT))
        return FAIL_MEMORY(error);
    ZSTD_CCtx_setPledgedSrcSize(zstd, size);
    ZSTD_outBuffer out = {packed->data, packed->capacity, 0};
    ZSTD_inBuffer in = {layout->bytes.data, 0, 0};
    for (size_t stream = 0; in.size < size; stream++) {
        size_t end = layout->stream_ends[stream];
        bool is_last = end == size;
        if (!is_last && end - in.size < split_threshold &&
            layout->stream_ends[stream + 1] - end < split_threshold)
            continue;
        in.size = end;
        size_t result = ZSTD_compressStream2(zstd, &out, &in, is_last ? ZSTD_e_end : ZSTD_e_flush);
        if (result)
            return FAIL(error, ERROR_SYSTEM, "cannot compress: %s", ZSTD_getErrorName(result));
    }
    packed->size = out.pos;
    return true;
}

static bool append_smallest_frame(ZSTD_CCtx *zstd, const struct layout *layout,
                                  struct buffer *packed, struct error *error)
{
    static const size_t split_thresholds[] = {512, 128, 2048, SIZE_MAX};
    size_t size = layout->bytes.size, start = packed->size;
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel,
                           size <= MAX_HIGH_LEVEL_SIZE ? HIGH_LEVEL : FAST_LEVEL);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_contentSizeFlag, 0);
    CLEANUP(buffer_free) struct buffer attempt = {};
    for (size_t i = 0; i < (size <= MAX_SEARCH_SIZE ? COUNT_OF(split_thresholds) : 1); i++) {
        attempt.size = 0;
        if (!compress_frame(zstd, layout, split_thresholds[i], &attempt, error))
            return false;
        if (!i || attempt.size < packed->size - start) {
            packed->size = start;
            buffer_append(packed, attempt.data, attempt.size);
        }
    }
    if (packed->size - start >= size) {
        packed->size = start;
        buffer_append(packed, layout->bytes.data, size);
    }
    return buffer_check(packed, error);
}

bool pool_pack(const struct delta *deltas, size_t count, struct buffer *packed, size_t *size,
               struct error *error)
{
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    if (!zstd)
        return FAIL_MEMORY(error);
    struct layout layout = {};
    bool ok = serialize_deltas(deltas, count, &layout, error) &&
              append_smallest_frame(zstd, &layout, packed, error);
    *size = layout.bytes.size;
    buffer_free(&layout.bytes);
    ZSTD_freeCCtx(zstd);
    return ok;
}
