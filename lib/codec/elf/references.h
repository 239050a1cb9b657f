/* Decodes and encodes references: the 4-byte words in a library that contain an address. Addresses
 * are 32 bits wide, and arithmetic on them wraps. */
#pragma once

#include "base/span.h"

constexpr uint32_t REFERENCE_SIZE = 4;

enum reference_kind {
    REFERENCE_ABSOLUTE,
    REFERENCE_RELATIVE,    /* target - base */
    REFERENCE_RELATIVE_31, /* target - base, in the low 31 bits */
    REFERENCE_FROM_END,    /* target - (base + REFERENCE_SIZE) */
    REFERENCE_BACKWARD,    /* base - target */
    REFERENCE_IN_TABLE,    /* target - base, where base is the address of the region */
    REFERENCE_A64_BRANCH,
    REFERENCE_A64_ADR,
    REFERENCE_A64_PAGE,
    REFERENCE_A64_LOW_12,
    REFERENCE_A32_BRANCH,
    REFERENCE_T32_BRANCH,
};

struct reference {
    uint32_t offset; /* in the file */
    uint32_t target;
    enum reference_kind kind;
};

/* Returns the target that `word` encodes. `base` is the address of the word, except for
 * REFERENCE_IN_TABLE. REFERENCE_A64_PAGE and REFERENCE_A64_LOW_12 give only their part of it. */
uint32_t reference_read_target(enum reference_kind kind, uint32_t word, uint32_t base);
/* Returns `word` with `target` encoded in it, truncated to the width of the field. */
uint32_t reference_write_target(enum reference_kind kind, uint32_t word, uint32_t base,
                                uint32_t target);
