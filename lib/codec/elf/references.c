#include "codec/elf/references.h"

static uint32_t get_bits(uint32_t word, unsigned first, unsigned count)
{
    return word >> first & ((1U << count) - 1);
}

static uint32_t set_bits(uint32_t word, unsigned first, unsigned count, uint32_t value)
{
    return word ^ (get_bits(word, first, count) ^ get_bits(value, 0, count)) << first;
}

static uint32_t sign_extend(uint32_t value, unsigned count)
{
    uint32_t sign = 1U << (count - 1);
    return (get_bits(value, 0, count) ^ sign) - sign;
}

static uint32_t decode_adr(uint32_t word)
{
    return sign_extend(get_bits(word, 5, 19) << 2 | get_bits(word, 29, 2), 21);
}

static uint32_t encode_adr(uint32_t word, uint32_t distance)
{
    return set_bits(set_bits(word, 29, 2, distance), 5, 19, distance >> 2);
}

/* Returns log2 of the immediate's unit: the access size for a load or store, 1 byte for ADD. */
static unsigned get_low_12_scale(uint32_t word)
{
    if (!get_bits(word, 27, 1))
        return 0;
    return get_bits(word, 26, 1) && get_bits(word, 23, 1) ? 4 : get_bits(word, 30, 2);
}

/* BLX, in which bit 12 of the second halfword is clear, aligns the PC down to 4 bytes. */
static uint32_t get_t32_pc(uint32_t word, uint32_t base)
{
    return get_bits(word, 28, 1) ? base + 4 : (base + 4) & ~3U;
}

static uint32_t decode_t32(uint32_t word)
{
    uint32_t sign = get_bits(word, 10, 1);
    return sign_extend(sign << 24 | (get_bits(~word, 29, 1) ^ sign) << 23 |
                           (get_bits(~word, 27, 1) ^ sign) << 22 | get_bits(word, 0, 10) << 12 |
                           get_bits(word, 16, 11) << 1,
                       25);
}

static uint32_t encode_t32(uint32_t word, uint32_t distance)
{
    uint32_t sign = distance >> 24;
    word = set_bits(set_bits(word, 16, 11, distance >> 1), 0, 10, distance >> 12);
    word = set_bits(set_bits(word, 27, 1, ~distance >> 22 ^ sign), 29, 1, ~distance >> 23 ^ sign);
    return set_bits(word, 10, 1, sign);
}

uint32_t reference_read_target(enum reference_kind kind, uint32_t word, uint32_t base)
{
    switch (kind) {
    case REFERENCE_ABSOLUTE:
        break;
    case REFERENCE_RELATIVE:
    case REFERENCE_IN_TABLE:
        return base + word;
    case REFERENCE_RELATIVE_31:
        return base + sign_extend(word, 31);
    case REFERENCE_FROM_END:
        return base + REFERENCE_SIZE + word;
    case REFERENCE_BACKWARD:
        return base - word;
    case REFERENCE_A64_BRANCH:
        return base + (sign_extend(word, 26) << 2);
    case REFERENCE_A64_ADR:
        return base + decode_adr(word);
    case REFERENCE_A64_PAGE:
        return ((base >> 12) + decode_adr(word)) << 12;
    case REFERENCE_A64_LOW_12:
        return get_bits(word, 10, 12) << get_low_12_scale(word);
    case REFERENCE_A32_BRANCH:
        return base + 8 + (sign_extend(word, 24) << 2);
    case REFERENCE_T32_BRANCH:
        return get_t32_pc(word, base) + decode_t32(word);
    }
    return word;
}

uint32_t reference_write_target(enum reference_kind kind, uint32_t word, uint32_t base,
                                uint32_t target)
{
    switch (kind) {
    case REFERENCE_ABSOLUTE:
        break;
    case REFERENCE_RELATIVE:
    case REFERENCE_IN_TABLE:
        return target - base;
    case REFERENCE_RELATIVE_31:
        return set_bits(word, 0, 31, target - base);
    case REFERENCE_FROM_END:
        return target - base - REFERENCE_SIZE;
    case REFERENCE_BACKWARD:
        return base - target;
    case REFERENCE_A64_BRANCH:
        return set_bits(word, 0, 26, (target - base) >> 2);
    case REFERENCE_A64_ADR:
        return encode_adr(word, target - base);
    case REFERENCE_A64_PAGE:
        return encode_adr(word, (target >> 12) - (base >> 12));
    case REFERENCE_A64_LOW_12:
        return set_bits(word, 10, 12, get_bits(target, 0, 12) >> get_low_12_scale(word));
    case REFERENCE_A32_BRANCH:
        return set_bits(word, 0, 24, (target - base - 8) >> 2);
    case REFERENCE_T32_BRANCH:
        return encode_t32(word, target - get_t32_pc(word, base));
    }
    return target;
}
