/* Dalvik instructions: each opcode's format, width and kind of index. */
#pragma once

#include "format/dex/dex.h"

/* The specification's names. The first digit is the width in 16-bit code units. */
enum dex_format {
    DEX_FORMAT_UNUSED,
    DEX_FORMAT_10X,
    DEX_FORMAT_12X,
    DEX_FORMAT_11N,
    DEX_FORMAT_11X,
    DEX_FORMAT_10T,
    DEX_FORMAT_20T,
    DEX_FORMAT_22X,
    DEX_FORMAT_21T,
    DEX_FORMAT_21S,
    DEX_FORMAT_21H,
    DEX_FORMAT_21C,
    DEX_FORMAT_23X,
    DEX_FORMAT_22B,
    DEX_FORMAT_22T,
    DEX_FORMAT_22S,
    DEX_FORMAT_22C,
    DEX_FORMAT_30T,
    DEX_FORMAT_32X,
    DEX_FORMAT_31I,
    DEX_FORMAT_31T,
    DEX_FORMAT_31C,
    DEX_FORMAT_35C,
    DEX_FORMAT_3RC,
    DEX_FORMAT_45CC,
    DEX_FORMAT_4RCC,
    DEX_FORMAT_51L,
};

constexpr int DEX_OP_CONST_STRING = 0x1A;
constexpr int DEX_OP_CONST_STRING_JUMBO = 0x1B;

/* The first code unit of the payload pseudo-instructions. */
constexpr int DEX_PACKED_SWITCH_PAYLOAD = 0x0100;
constexpr int DEX_SPARSE_SWITCH_PAYLOAD = 0x0200;
constexpr int DEX_ARRAY_PAYLOAD = 0x0300;

struct dex_opcode {
    uint8_t format; /* enum dex_format */
    uint8_t units;  /* 1 for an unused opcode */
    /* The enum dex_section that code unit 1 indexes, or DEX_NO_TABLE. In format 31c the index is
     * two units wide; 45cc and 4rcc also have a proto in unit 3. */
    uint8_t table;
};

extern const struct dex_opcode dex_opcodes[256];

/* Returns the byte size of the payload or `nop` at the start of `rest`; may exceed rest.size. */
uint64_t dex_get_payload_size(struct span rest);

/* Returns the next instruction or payload, whose first byte is its opcode. Returns an empty span at
 * the end, and for a truncated instruction, which also fails the cursor. */
static inline struct span dex_next_instruction(struct cursor *instructions)
{
    size_t remaining_size = cursor_left(instructions);
    if (!remaining_size)
        return (struct span){};
    const uint8_t *start = instructions->data + instructions->at;
    return cursor_take(instructions,
                       *start ? 2U * dex_opcodes[*start].units
                              : dex_get_payload_size((struct span){start, remaining_size}));
}
