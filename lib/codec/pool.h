/* A pool is several deltas in one zstd frame, ordered by stream index and then by delta, so that
 * similar data is adjacent. A pool that zstd cannot shrink is stored uncompressed. */
#pragma once

#include "codec/block.h"
#include "codec/streams.h"

constexpr int MAX_POOL_DELTAS = 64;

struct pool {
    struct block bytes;
    struct delta_reader *readers; /* one for each delta; they point into `bytes` or `packed` */
};

/* Decompresses `packed` to `size` bytes. Call pool_close afterwards, also on failure. */
[[nodiscard]] bool pool_open(struct span packed, size_t size, size_t delta_count, struct pool *pool,
                             struct error *error);
void pool_close(struct pool *pool);
/* Appends a pool of at most MAX_POOL_DELTAS deltas to `packed`; `size` gets its unpacked size. */
[[nodiscard]] bool pool_pack(const struct delta *deltas, size_t count, struct buffer *packed,
                             size_t *size, struct error *error);
