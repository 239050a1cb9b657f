/* Allocations that are freed together. Initialize with {}. */
#pragma once

#include "base/array.h"
#include "base/span.h"

struct arena {
    ARRAY_OF(void *) blocks;
};

/* Returns `count` zeroed elements of `size` bytes. Null only if memory ran out. */
[[nodiscard]] static inline void *arena_alloc_zeroed(struct arena *arena, size_t count, size_t size)
{
    void **block = array_push(&arena->blocks, nullptr);
    if (!block)
        return nullptr;
    *block = calloc(max_size(count, 1), size);
    return *block;
}

/* Returns `count` item numbers, all set to NO_ITEM. Null only if memory ran out. */
[[nodiscard]] static inline uint32_t *arena_alloc_items(struct arena *arena, size_t count)
{
    uint32_t *items = arena_alloc_zeroed(arena, count, sizeof *items);
    return items ? memset(items, 0xFF, count * sizeof *items) : nullptr;
}

static inline void arena_free(struct arena *arena)
{
    FOR_EACH (block, &arena->blocks)
        free(*block);
    array_free(&arena->blocks);
}
