/* Replaces three functions at link time (--wrap), for the targets that rebuild a whole patch. A
 * fuzzer cannot guess a hash, so every hash is zero. */
#include <md5.h>

#include "codec/block.h"
#include "codec/hash.h"

/* A signed patch may request up to MAX_PART_SIZE, which would time out; larger blocks fail here. */
constexpr int MAX_BLOCK_SIZE = 1 << 20;

bool allocate_real_block(struct block *block, size_t size,
                         struct error *error) __asm__("__real_block_allocate");
bool allocate_limited_block(struct block *block, size_t size,
                            struct error *error) __asm__("__wrap_block_allocate");
bool compute_zero_hash(struct span bytes, uint8_t *hash,
                       struct error *error) __asm__("__wrap_content_hash_compute");
char *compute_zero_md5(const uint8_t *bytes, size_t size, char *text) __asm__("__wrap_MD5Data");

bool allocate_limited_block(struct block *block, size_t size, struct error *error)
{
    return allocate_real_block(block, size > MAX_BLOCK_SIZE ? SIZE_MAX : size, error);
}

bool compute_zero_hash(struct span, uint8_t *hash, struct error *)
{
    memset(hash, 0, CONTENT_HASH_SIZE);
    return true;
}

char *compute_zero_md5(const uint8_t *, size_t, char *text)
{
    text[MD5_DIGEST_STRING_LENGTH - 1] = 0;
    return memset(text, '0', MD5_DIGEST_STRING_LENGTH - 1);
}
