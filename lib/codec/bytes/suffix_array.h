/* Longest-match search in an old file. It uses 4 bytes of memory for each byte of the file. */
#pragma once

#include "codec/block.h"
#include "codec/bytes/bytes.h"

struct suffix_array {
    struct span old;
    struct block offsets; /* saidx_t, in the suffixes' lexicographic order; the caller frees it */
};

/* `old` must be non-empty and smaller than 2 GiB. */
[[nodiscard]] bool suffix_array_build(struct suffix_array *suffixes, struct span old,
                                      struct error *error);
/* Returns the longest exact match, of at most 4096 bytes, that starts at `new_offset` in `new`.
 * Among matches of equal size it prefers the one whose old offset is nearest `preferred_offset`. */
struct match suffix_array_find_match(const struct suffix_array *suffixes, struct span new,
                                     size_t new_offset, size_t preferred_offset);

/* Returns the length of the common prefix of `a` and `b`, at most `limit`. */
static inline size_t count_common_prefix(const uint8_t *a, const uint8_t *b, size_t limit)
{
    size_t size = 0;
    while (size + 8 <= limit && load_u64(a + size) == load_u64(b + size))
        size += 8;
    while (size < limit && a[size] == b[size])
        size++;
    return size;
}
