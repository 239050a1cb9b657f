/* Writes one section of a dex file into a fixed range. A write past `end` is discarded, and sets
 * `failed` permanently. */
#pragma once

#include "base/span.h"

struct section_output {
    uint8_t *file;
    size_t offset, end;
    bool failed;
};

/* Returns the next `size` bytes, uninitialized, or null if they do not fit. */
static inline uint8_t *output_reserve(struct section_output *output, size_t size)
{
    if (size > output->end - output->offset) {
        output->failed = true;
        return nullptr;
    }
    output->offset += size;
    return output->file + output->offset - size;
}

/* Returns the address of the copy, or null if it does not fit. */
static inline uint8_t *output_write_bytes(struct section_output *output, const void *data,
                                          size_t size)
{
    uint8_t *destination = output_reserve(output, size);
    return destination && size ? memcpy(destination, data, size) : destination;
}

static inline void output_write_u8(struct section_output *output, uint8_t value)
{
    output_write_bytes(output, &value, sizeof value);
}

static inline void output_write_u32(struct section_output *output, uint32_t value)
{
    output_write_bytes(output, &value, sizeof value);
}

static inline void output_write_uleb(struct section_output *output, uint32_t value)
{
    for (; value > 0x7F; value >>= 7)
        output_write_u8(output, (uint8_t)value | 0x80);
    output_write_u8(output, (uint8_t)value);
}

static inline void output_write_sleb(struct section_output *output, int32_t value)
{
    for (; value != (int8_t)((uint8_t)value << 1) >> 1; value >>= 7)
        output_write_u8(output, (uint8_t)value | 0x80);
    output_write_u8(output, value & 0x7F);
}

static inline void output_align(struct section_output *output, size_t alignment)
{
    while (output->offset & (alignment - 1) && !output->failed)
        output_write_u8(output, 0);
}
