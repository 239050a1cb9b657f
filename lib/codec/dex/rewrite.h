/* Copies an item while replacing the value of each reference. */
#pragma once

#include "format/dex/walk.h"

constexpr uint32_t MAX_REFERENCE_SIZE = 5;
/* Shorter copies are rounded up to this size, which takes one instruction instead of a call. */
constexpr uint32_t REWRITE_OVERRUN = 16;

struct rewrite {
    struct span input;
    size_t copied; /* the input offset up to which the item is copied */
    uint8_t *output;
    uint32_t last_index; /* the last table index written, for DEX_FORM_ULEB_DIFF */
};

/* Returns the output capacity needed to rewrite an item of `size` bytes. */
static inline uint64_t rewrite_get_max_size(size_t size)
{
    return (uint64_t)MAX_REFERENCE_SIZE * size + REWRITE_OVERRUN;
}

static inline struct rewrite rewrite_start(struct span input, size_t offset, uint8_t *output)
{
    return (struct rewrite){input, offset, output, 0};
}

static ALWAYS_INLINE void rewrite_copy_until(struct rewrite *rewrite, size_t offset)
{
    const uint8_t *input = rewrite->input.data + rewrite->copied;
    size_t size = offset - rewrite->copied;
    if (size <= REWRITE_OVERRUN && rewrite->input.size - rewrite->copied >= REWRITE_OVERRUN)
        memcpy(rewrite->output, input, REWRITE_OVERRUN);
    else
        memcpy(rewrite->output, input, size);
    rewrite->output += size;
    rewrite->copied = offset;
}

static inline uint32_t get_uleb_size(uint32_t value)
{
    return (38U - (uint32_t)__builtin_clz(value | 1)) * 37 / 256; /* divides by 7 */
}

/* Branch-free. Stores 8 bytes, and returns the end of the ULEB128 within them. */
static ALWAYS_INLINE uint8_t *store_uleb(uint8_t *output, uint32_t value)
{
    uint32_t size = get_uleb_size(value);
    uint64_t halves = (value & 0x3FFF) | (value & 0xFFFC000) << 2;
    uint64_t septets =
        (halves & 0x7F007F) | (halves & 0x3F803F80) << 1 | (uint64_t)(value >> 28) << 32;
    store_u64(output, septets | (uint64_t)0x80808080 >> 8 * (MAX_REFERENCE_SIZE - size));
    return output + size;
}

static ALWAYS_INLINE uint8_t *store_encoded_value(uint8_t *output, uint8_t old_first_byte,
                                                  uint32_t index)
{
    uint32_t extra = (31U - (uint32_t)__builtin_clz(index | 1)) / 8;
    *output = (uint8_t)((old_first_byte & 0x1FU) | extra << 5);
    store_u32(output + 1, index);
    return output + 2 + extra;
}

/* Copies the input up to `reference`, then writes `value` in the shortest encoding of its form. */
static ALWAYS_INLINE void rewrite_reference(struct rewrite *rewrite,
                                            const struct dex_reference *reference, uint32_t value)
{
    rewrite_copy_until(rewrite, reference->at);
    rewrite->copied += reference->size;
    switch (reference->form) {
    case DEX_FORM_U16:
    case DEX_FORM_U32:
        store_u32(rewrite->output, value);
        rewrite->output += reference->size;
        break;
    case DEX_FORM_ULEB:
        rewrite->output = store_uleb(rewrite->output, value);
        break;
    case DEX_FORM_ULEB_P1:
        rewrite->output = store_uleb(rewrite->output, value + 1);
        break;
    case DEX_FORM_ULEB_DIFF:
        rewrite->output = store_uleb(rewrite->output, value - rewrite->last_index);
        break;
    case DEX_FORM_VALUE:
        rewrite->output =
            store_encoded_value(rewrite->output, rewrite->input.data[reference->at], value);
    }
    if (reference->target < DEX_TABLE_COUNT)
        rewrite->last_index = value;
}
