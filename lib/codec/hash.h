/* The signed hash of rebuilt bytes: BLAKE2b-256 of the concatenated BLAKE2b-256 hashes of each
 * 256 KiB chunk, so that the chunks can be hashed in parallel. */
#pragma once

#include "base/error.h"
#include "base/span.h"

constexpr int CONTENT_HASH_SIZE = 32;

[[nodiscard]] bool content_hash_compute(struct span bytes, uint8_t hash[CONTENT_HASH_SIZE],
                                        struct error *error);
