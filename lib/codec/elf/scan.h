/* Finds the references in any range of a library, reading only near that range. The scan is
 * heuristic: a false positive makes a delta larger, never incorrect. The encoder and the decoder
 * must find the same references, so the results are part of the format. */
#pragma once

#include "codec/elf/references.h"

/* The values are stored in deltas. */
enum region_kind {
    REGION_A64,
    REGION_A32,
    REGION_T32,
    REGION_X86,
    REGION_POINTERS_32,
    REGION_POINTERS_64,
    REGION_EH_FRAME,
    REGION_EH_FRAME_HDR,
    REGION_ARM_EXIDX,
    REGION_KIND_COUNT,
};

constexpr size_t MAX_REGIONS = 32;

struct region {
    enum region_kind kind;
    uint32_t offset, size, address;
};

struct image {
    struct span bytes;
    uint32_t address_end;               /* exclusive upper bound of targets */
    struct region regions[MAX_REGIONS]; /* inside `bytes`, in order, without overlap */
    size_t region_count;
};

typedef void (*reference_visitor)(void *context, size_t region_index, struct reference reference);

/* Calls `visit` for each reference within the file offsets [start, end), in unspecified order. */
void scan_references(const struct image *image, size_t start, size_t end, reference_visitor visit,
                     void *context);

/* Returns the `base` of reference_read_target for the reference at file offset `offset`. */
static inline uint32_t reference_get_base(const struct region *region, enum reference_kind kind,
                                          uint32_t offset)
{
    return region->address + (kind == REFERENCE_IN_TABLE ? 0 : offset - region->offset);
}
