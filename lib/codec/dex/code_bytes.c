#include "codec/dex/code_bytes.h"

#include "format/dex/instruction.h"
#include "format/dex/item.h"

#define R BYTE_REGISTER
#define N BYTE_NIBBLES
#define B BYTE_BRANCH
#define Z BYTE_ZERO
#define X BYTE_OTHER

/* The classes of the bytes after the opcode, by instruction format. */
static const uint8_t operands[][9] = {
    [DEX_FORMAT_UNUSED] = {X},
    [DEX_FORMAT_10X] = {BYTE_NO_REGISTER},
    [DEX_FORMAT_12X] = {N},
    [DEX_FORMAT_11N] = {BYTE_LOW_NIBBLE},
    [DEX_FORMAT_11X] = {R},
    [DEX_FORMAT_10T] = {B},
    [DEX_FORMAT_20T] = {BYTE_NO_REGISTER, B, B},
    [DEX_FORMAT_22X] = {R, R, BYTE_NO_REGISTER},
    [DEX_FORMAT_21T] = {R, B, B},
    [DEX_FORMAT_21S] = {R, X, X},
    [DEX_FORMAT_21H] = {R, X, X},
    [DEX_FORMAT_21C] = {R, Z, Z},
    [DEX_FORMAT_23X] = {R, R, R},
    [DEX_FORMAT_22B] = {R, R, X},
    [DEX_FORMAT_22T] = {N, B, B},
    [DEX_FORMAT_22S] = {N, X, X},
    [DEX_FORMAT_22C] = {N, Z, Z},
    [DEX_FORMAT_30T] = {X, B, B, B, B},
    [DEX_FORMAT_32X] = {X, X, X, X, X},
    [DEX_FORMAT_31I] = {R, X, X, X, X},
    [DEX_FORMAT_31T] = {R, B, B, B, B},
    [DEX_FORMAT_31C] = {R, Z, Z, Z, Z},
    [DEX_FORMAT_35C] = {N, Z, Z, N, N},
    [DEX_FORMAT_3RC] = {BYTE_OPCODE, Z, Z, R, BYTE_NO_REGISTER},
    [DEX_FORMAT_45CC] = {X, Z, Z, X, X, Z, Z},
    [DEX_FORMAT_4RCC] = {X, Z, Z, X, X, Z, Z},
    [DEX_FORMAT_51L] = {R, X, X, X, X, X, X, X, X},
};

/* Classifies byte 4 or 5 of a format 35c call that has `count` registers. */
static enum code_byte classify_call_byte(size_t byte_index, unsigned count)
{
    unsigned preceding_count = byte_index == 4 ? 0 : 2;
    if (count <= preceding_count)
        return BYTE_NO_REGISTER;
    return count == preceding_count + 1 ? BYTE_LOW_NIBBLE : BYTE_NIBBLES;
}

static enum code_byte classify_header_byte(const uint8_t *masked_bytes, size_t offset)
{
    bool is_size =
        offset >= DEX_CODE_UNITS_OFFSET && load_u16(masked_bytes + DEX_CODE_TRIES_OFFSET);
    return offset < DEX_CODE_DEBUG_INFO_OFFSET || is_size ? BYTE_HEADER : BYTE_ZERO;
}

enum code_byte code_classify_byte(struct code_byte_classifier *classifier,
                                  const uint8_t *masked_bytes, size_t offset)
{
    if (offset < DEX_CODE_HEADER_SIZE)
        return classify_header_byte(masked_bytes, offset);
    const uint8_t *code = masked_bytes + DEX_CODE_HEADER_SIZE;
    offset -= DEX_CODE_HEADER_SIZE;
    if (load_u16(masked_bytes + DEX_CODE_TRIES_OFFSET) &&
        offset / 2 >= load_u32(masked_bytes + DEX_CODE_UNITS_OFFSET))
        return BYTE_OTHER;

    while (classifier->instruction_offset < offset) {
        const uint8_t *instruction = code + classifier->instruction_offset;
        struct dex_opcode opcode = dex_opcodes[*instruction];
        size_t byte_index = offset - classifier->instruction_offset;
        /* Compilers emit only further payloads after a payload. */
        if (!*instruction && byte_index > 1 && instruction[1])
            return BYTE_OTHER;
        if (byte_index >= 2U * opcode.units)
            classifier->instruction_offset += 2U * opcode.units;
        else if (opcode.format != DEX_FORMAT_35C || byte_index == 2 || byte_index == 3)
            return operands[opcode.format][byte_index - 1];
        else
            return byte_index == 1 ? BYTE_OPCODE
                                   : classify_call_byte(byte_index, instruction[1] >> 4);
    }
    return BYTE_OPCODE;
}

static unsigned shift_register(unsigned number, uint8_t first, uint8_t shift)
{
    return number >= first ? number + shift : number;
}

void code_shift_registers(uint8_t *masked_bytes, size_t size, uint8_t first, uint8_t shift)
{
    struct code_byte_classifier classifier = {};
    for (size_t offset = 0; offset < size; offset++) {
        enum code_byte byte_class =
            offset ? code_classify_byte(&classifier, masked_bytes, offset) : BYTE_REGISTER;
        unsigned byte = masked_bytes[offset];
        if (byte_class == BYTE_REGISTER)
            byte = shift_register(byte, first, shift);
        if (byte_class == BYTE_NIBBLES)
            byte = shift_register(byte >> 4, first, shift) << 4 | (byte & 0xF);
        if (byte_class == BYTE_NIBBLES || byte_class == BYTE_LOW_NIBBLE)
            byte = (byte & 0xF0) | (shift_register(byte & 0xF, first, shift) & 0xF);
        masked_bytes[offset] = (uint8_t)byte;
    }
}
