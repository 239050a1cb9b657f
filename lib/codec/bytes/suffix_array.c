#include "codec/bytes/suffix_array.h"

#include <divsufsort.h>
#include <stdckdint.h>

/* These limits bound the time of a search in repetitive files. */
constexpr size_t MAX_MATCH_SIZE = 4096;
constexpr size_t MAX_TIE_COUNT = 16;

bool suffix_array_build(struct suffix_array *suffixes, struct span old, struct error *error)
{
    *suffixes = (struct suffix_array){.old = old};
    size_t size;
    if (ckd_mul(&size, old.size, sizeof(saidx_t)))
        return FAIL_MEMORY(error);
    return block_allocate(&suffixes->offsets, size, error) &&
           (!divsufsort(old.data, (saidx_t *)suffixes->offsets.data, (saidx_t)old.size) ||
            FAIL_MEMORY(error));
}

static size_t get_suffix_offset(const struct suffix_array *suffixes, size_t rank)
{
    return (size_t)((const saidx_t *)suffixes->offsets.data)[rank];
}

static size_t get_distance(size_t a, size_t b)
{
    return max_size(a, b) - min_size(a, b);
}

/* Moves `match` to any equal suffix next to `rank` that is nearer to `preferred_offset`. */
static void break_tie(const struct suffix_array *suffixes, size_t rank, int direction,
                      size_t preferred_offset, struct match *match)
{
    struct span old = suffixes->old;
    for (size_t i = 0; i < MAX_TIE_COUNT && (rank += (size_t)direction) < old.size; i++) {
        size_t old_offset = get_suffix_offset(suffixes, rank);
        if (old.size - old_offset < match->size ||
            memcmp(old.data + old_offset, old.data + match->old_offset, match->size) != 0)
            return;
        if (get_distance(old_offset, preferred_offset) <
            get_distance(match->old_offset, preferred_offset))
            match->old_offset = old_offset;
    }
}

struct match suffix_array_find_match(const struct suffix_array *suffixes, struct span new,
                                     size_t new_offset, size_t preferred_offset)
{
    struct span old = suffixes->old;
    struct match best = {0, new_offset, 0};
    size_t low = 0, high = old.size, low_prefix = 0, high_prefix = 0, best_rank = 0;
    size_t max_match_size = min_size(new.size - new_offset, MAX_MATCH_SIZE);
    while (low < high && best.size < max_match_size) {
        size_t middle = low + (high - low) / 2, old_offset = get_suffix_offset(suffixes, middle);
        size_t limit = min_size(max_match_size, old.size - old_offset),
               size = min_size(low_prefix, high_prefix);
        size += count_common_prefix(old.data + old_offset + size, new.data + new_offset + size,
                                    limit - size);
        if (size > best.size) {
            best = (struct match){old_offset, new_offset, size};
            best_rank = middle;
        }
        if (size == limit || old.data[old_offset + size] < new.data[new_offset + size]) {
            low = middle + 1;
            low_prefix = size;
        } else {
            high = middle;
            high_prefix = size;
        }
    }
    break_tie(suffixes, best_rank, -1, preferred_offset, &best);
    break_tie(suffixes, best_rank, 1, preferred_offset, &best);
    return best;
}
