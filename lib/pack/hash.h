/* 64-bit hashes for comparisons within one run. They are never stored. */
#pragma once

#include <sodium.h>

#include "base/span.h"

/* Returns the hash of `bytes`, keyed by the hash of the preceding data. */
static inline uint64_t hash_add_bytes(uint64_t hash, const void *bytes, size_t size)
{
    uint8_t key[crypto_shorthash_KEYBYTES] = {}, result[crypto_shorthash_BYTES];
    store_u64(key, hash);
    crypto_shorthash(result, size ? bytes : "", size, key);
    return load_u64(result);
}

static inline uint64_t hash_add_text(uint64_t hash, const char *text)
{
    return hash_add_bytes(hash, text, strlen(text));
}

static inline uint64_t hash_add_number(uint64_t hash, uint64_t number)
{
    return hash_add_bytes(hash, &number, sizeof number);
}
