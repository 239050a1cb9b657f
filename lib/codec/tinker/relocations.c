#include "codec/tinker/relocations.h"

#include <stdlib.h>

#include "format/dex/offset_buckets.h"

bool relocations_init(struct relocations *relocations, uint32_t count, bool by_offset,
                      struct error *error)
{
    relocations->new_values =
        calloc((size_t)count + 1, (by_offset ? 2 : 1) * sizeof *relocations->new_values);
    if (!relocations->new_values)
        return FAIL_MEMORY(error);
    relocations->old_offsets = by_offset ? relocations->new_values + count : nullptr;
    return true;
}

bool relocations_build_index(struct relocations *relocations, uint32_t count, struct error *error)
{
    relocations->count = count;
    if (!relocations->old_offsets || !count)
        return true;
    uint32_t first = relocations->old_offsets[0];
    uint32_t range = relocations->old_offsets[count - 1] - first;
    relocations->buckets = calloc((size_t)count + 2, sizeof *relocations->buckets);
    if (!relocations->buckets)
        return FAIL_MEMORY(error);
    relocations->shift = dex_fill_offset_buckets(relocations->old_offsets, count, first, range,
                                                 relocations->buckets);
    relocations->bucket_count = (range >> relocations->shift) + 1;
    return true;
}

void relocations_free(struct relocations *relocations)
{
    free(relocations->new_values);
    free(relocations->buckets);
    *relocations = (struct relocations){};
}

uint32_t relocate_offset(const struct relocations *relocations, uint32_t offset)
{
    uint32_t bucket = relocations->bucket_count
                          ? (offset - relocations->old_offsets[0]) >> relocations->shift
                          : 0;
    if (bucket >= relocations->bucket_count)
        return offset;
    for (uint32_t low = relocations->buckets[bucket], high = relocations->buckets[bucket + 1];
         low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (relocations->old_offsets[middle] == offset)
            return relocations->new_values[middle];
        if (relocations->old_offsets[middle] < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return offset;
}
