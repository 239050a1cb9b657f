/* Maps the old indices or offsets of one section's items to their new ones. A deleted or replaced
 * item maps to DEX_NO_INDEX. A value that refers to no item, such as offset 0 or DEX_NO_INDEX, maps
 * to itself. */
#pragma once

#include "format/dex/dex.h"

/* Initialize with {}. */
struct relocations {
    uint32_t count;
    uint32_t *new_values;  /* by old item */
    uint32_t *old_offsets; /* by old item, ascending; null if items are referred to by index */
    uint32_t *buckets;     /* [i] is the first item at or after old_offsets[0] + (i << shift) */
    uint32_t bucket_count;
    unsigned shift;
};

/* Allocates `new_values` for `count` old items, and `old_offsets` too if `by_offset`. */
[[nodiscard]] bool relocations_init(struct relocations *relocations, uint32_t count, bool by_offset,
                                    struct error *error);
/* Call once those arrays are filled, and before any lookup. */
[[nodiscard]] bool relocations_build_index(struct relocations *relocations, uint32_t count,
                                           struct error *error);
void relocations_free(struct relocations *relocations);

static inline uint32_t relocate_index(const struct relocations *relocations, uint32_t index)
{
    return index < relocations->count ? relocations->new_values[index] : index;
}

uint32_t relocate_offset(const struct relocations *relocations, uint32_t offset);
