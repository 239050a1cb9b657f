#include "codec/hash.h"

#include <sodium.h>

#include "base/array.h"
#include "codec/parallel.h"

constexpr size_t CHUNK_SIZE = 256 << 10;

struct hash_job {
    struct span bytes;
    uint8_t *hashes;
};

static bool hash_chunk(void *context, size_t index, struct error *)
{
    struct hash_job *job = context;
    size_t offset = index * CHUNK_SIZE;
    crypto_generichash(job->hashes + index * CONTENT_HASH_SIZE, CONTENT_HASH_SIZE,
                       job->bytes.data + offset, min_size(CHUNK_SIZE, job->bytes.size - offset),
                       nullptr, 0);
    return true;
}

bool content_hash_compute(struct span bytes, uint8_t hash[CONTENT_HASH_SIZE], struct error *error)
{
    /* Without sodium_init, libsodium uses no vector instructions. */
    if (sodium_init() < 0)
        return FAIL(error, ERROR_SYSTEM, "cannot start libsodium");
    size_t chunk_count = (bytes.size + CHUNK_SIZE - 1) / CHUNK_SIZE;
    AUTO_FREE uint8_t *hashes = calloc(chunk_count + 1, CONTENT_HASH_SIZE);
    if (!hashes)
        return FAIL_MEMORY(error);
    bool ok = parallel_for(chunk_count, hash_chunk, &(struct hash_job){bytes, hashes}, error);
    crypto_generichash(hash, CONTENT_HASH_SIZE, hashes, chunk_count * CONTENT_HASH_SIZE, nullptr,
                       0);
    return ok;
}
