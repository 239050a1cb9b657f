/* Memory for a whole file. A large block is mapped with huge pages, which reduces page faults, and
 * returns to the system when it is freed, which malloc does not guarantee. */
#pragma once

#include "base/error.h"
#include "base/span.h"

struct block {
    uint8_t *data;
    size_t size;
};

/* The contents are uninitialized. On failure `block` is empty. */
[[nodiscard]] bool block_allocate(struct block *block, size_t size, struct error *error);
/* Prefaults the pages, if the kernel supports it; meant for an otherwise idle core. It modifies no
 * byte, so another thread may fill or even free the block concurrently. */
void block_populate(struct block block);
/* Resets `block` to {}. Accepts an empty block. */
void block_free(struct block *block);

static inline struct span block_get_span(struct block block)
{
    return (struct span){block.data, block.size};
}
