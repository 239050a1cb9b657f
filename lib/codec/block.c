#include "codec/block.h"

#include <stdlib.h>
#include <sys/mman.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14 */
#endif

constexpr size_t MIN_MAPPED_SIZE = 256 << 10;
constexpr size_t HUGE_PAGE_SIZE = 2 << 20;

/* Maps `size` bytes at a multiple of HUGE_PAGE_SIZE, as huge pages require, or returns nullptr. */
static uint8_t *map_aligned(size_t size)
{
    uint8_t *mapping = mmap(nullptr, size + HUGE_PAGE_SIZE, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return nullptr;
    size_t padding = -(uintptr_t)mapping % HUGE_PAGE_SIZE;
    if (padding)
        munmap(mapping, padding);
    munmap(mapping + padding + size, HUGE_PAGE_SIZE - padding);
    madvise(mapping + padding, size, MADV_HUGEPAGE);
    return mapping + padding;
}

/* Rounds up to 64 KiB, a multiple of every Android page size. */
static size_t get_mapped_size(size_t size)
{
    return (size + 0xFFFF) & ~(size_t)0xFFFF;
}

bool block_allocate(struct block *block, size_t size, struct error *error)
{
    *block = (struct block){};
    if (size < MIN_MAPPED_SIZE)
        block->data = malloc(max_size(size, 1));
    else if (size <= SIZE_MAX / 2)
        block->data = map_aligned(get_mapped_size(size));
    if (!block->data)
        return FAIL_MEMORY(error);
    block->size = size;
    return true;
}

void block_populate(struct block block)
{
    /* One huge page per call, since madvise blocks mmap in other threads while it runs. */
    for (size_t offset = 0; block.size >= MIN_MAPPED_SIZE && offset < block.size;
         offset += HUGE_PAGE_SIZE)
        if (madvise(block.data + offset, min_size(HUGE_PAGE_SIZE, block.size - offset),
                    MADV_POPULATE_WRITE))
            return;
}

void block_free(struct block *block)
{
    if (block->size < MIN_MAPPED_SIZE)
        free(block->data);
    else
        munmap(block->data, get_mapped_size(block->size));
    *block = (struct block){};
}
