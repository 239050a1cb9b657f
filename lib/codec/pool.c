#include "codec/pool.h"

#include <stdlib.h>
#include <zstd.h>

static bool parse_streams(struct pool *pool, struct span unpacked, size_t delta_count,
                          struct error *error)
{
    struct cursor bytes = cursor_at(unpacked, 0);
    struct cursor sizes = cursor_at(cursor_take(&bytes, cursor_uleb(&bytes)), 0);
    uint64_t stream_masks[MAX_POOL_DELTAS];
    for (size_t i = 0; i < delta_count; i++)
        stream_masks[i] = cursor_uleb(&sizes);
    for (size_t stream = 0; stream < STREAM_COUNT; stream++)
        for (size_t i = 0; i < delta_count; i++) {
            uint64_t size = stream_masks[i] >> stream & 1 ? cursor_uleb(&sizes) : 0;
            pool->readers[i].streams[stream] = cursor_at(cursor_take(&bytes, size), 0);
        }
    if (sizes.failed || bytes.failed || cursor_left(&sizes) || cursor_left(&bytes))
        return FAIL(error, ERROR_MALFORMED, "a pool's streams do not add up to its size");
    return true;
}

bool pool_open(struct span packed, size_t size, size_t delta_count, struct pool *pool,
               struct error *error)
{
    *pool = (struct pool){};
    if (!delta_count || delta_count > MAX_POOL_DELTAS)
        return FAIL(error, ERROR_LIMIT, "a pool has %zu deltas; it must have from 1 to %d",
                    delta_count, MAX_POOL_DELTAS);
    pool->readers = calloc(delta_count, sizeof *pool->readers);
    if (!pool->readers)
        return FAIL_MEMORY(error);
    if (packed.size == size)
        return parse_streams(pool, packed, delta_count, error);
    if (!block_allocate(&pool->bytes, size, error))
        return false;
    size_t result = ZSTD_decompress(pool->bytes.data, size, packed.data, packed.size);
    if (result != size)
        return FAIL(error, ERROR_MALFORMED, "cannot decompress the payload: %s",
                    ZSTD_isError(result) ? ZSTD_getErrorName(result) : "a pool is cut short");
    return parse_streams(pool, block_get_span(pool->bytes), delta_count, error);
}

void pool_close(struct pool *pool)
{
    block_free(&pool->bytes);
    free(pool->readers);
    pool->readers = nullptr;
}
