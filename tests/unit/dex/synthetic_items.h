/* Generates the items for synthetic_dex.c. */
#pragma once

#include "synthetic_dex.h"

constexpr uint32_t SYNTHETIC_SECTION_COUNT = DEX_HIDDEN_API;

struct generator {
    struct build build;
    struct synthetic_dex *synthetic;
    uint32_t *keys; /* the build's keys, ascending */
    uint32_t count;
    uint32_t *offsets[SYNTHETIC_SECTION_COUNT]; /* by position in `keys`, for data */
    uint32_t key;                               /* of the item that is being written */
    uint64_t random;
};

/* A deterministic pseudo-random function of its arguments. */
uint64_t synthetic_hash_values(uint64_t seed, uint64_t a, uint64_t b);
/* Whether the build's revision changes the element that `a` and `b` identify. */
bool synthetic_is_changed(struct build build, uint64_t a, uint64_t b);
/* Appends the item for keys[position]. The data items that it refers to must already be written. */
void synthetic_write_item(struct generator *generator, enum dex_section section, uint32_t position);
