/* Classifies each byte of a code item's masked bytes (see normalized_item.h) from the bytes before
 * it, so that the encoder and the decoder choose the same stream for it. */
#pragma once

#include "base/span.h"

enum code_byte {
    BYTE_OPCODE, /* also the register count of a call */
    BYTE_REGISTER,
    BYTE_NIBBLES,     /* two 4-bit registers */
    BYTE_LOW_NIBBLE,  /* one 4-bit register, in the low nibble */
    BYTE_NO_REGISTER, /* unused, or the high byte of a 16-bit register */
    BYTE_BRANCH,
    BYTE_HEADER,
    BYTE_ZERO, /* masked, so always 0 */
    BYTE_OTHER,
};

/* Initialize with {} for each code item. */
struct code_byte_classifier {
    size_t instruction_offset; /* of the current instruction, from the end of the header */
};

/* Reads only the bytes before `offset`, which must not decrease between calls. */
enum code_byte code_classify_byte(struct code_byte_classifier *classifier,
                                  const uint8_t *masked_bytes, size_t offset);
/* Adds `shift` to registers_size and to every register numbered `first` or higher. */
void code_shift_registers(uint8_t *masked_bytes, size_t size, uint8_t first, uint8_t shift);
