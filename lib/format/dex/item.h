/* Readers for class data, code items and encoded values. Malformed input fails the cursor. */
#pragma once

#include "format/dex/dex.h"

/* ---- class_data_item ---- */

enum dex_member_list {
    DEX_STATIC_FIELDS,
    DEX_INSTANCE_FIELDS,
    DEX_DIRECT_METHODS,
    DEX_VIRTUAL_METHODS,
    DEX_MEMBER_LIST_COUNT,
};

struct dex_members {
    struct cursor cursor;
    uint32_t left[DEX_MEMBER_LIST_COUNT]; /* unread members; initially the list sizes */
    /* The current member. */
    enum dex_member_list list;
    uint32_t index; /* of its field id or method id */
    uint32_t access_flags;
    uint32_t code_offset; /* 0 if it has none */
};

/* Returns an iterator before the first member. It is empty if `class_data_offset` is 0. */
struct dex_members dex_open_members(struct span bytes, uint32_t class_data_offset);
/* Advances to the next member. Returns false at the end; malformed input also fails the cursor. */
bool dex_next_member(struct dex_members *members);

/* ---- code_item ---- */

constexpr int DEX_CODE_TRIES_OFFSET = 6;
constexpr int DEX_CODE_DEBUG_INFO_OFFSET = 8;
constexpr int DEX_CODE_UNITS_OFFSET = 12;
constexpr int DEX_CODE_HEADER_SIZE = 16;
constexpr int DEX_TRY_SIZE = 8; /* u32 start_addr, u16 insn_count, u16 handler_off */

struct dex_code {
    uint16_t registers, ins, outs;
    uint32_t debug_info_offset;
    struct span instructions;
    struct span tries;
};

/* Leaves `cursor` at the encoded_catch_handler_list, which exists only if `tries` is not empty. */
static ALWAYS_INLINE struct dex_code dex_read_code(struct cursor *cursor)
{
    struct dex_code code = {.registers = cursor_u16(cursor)};
    code.ins = cursor_u16(cursor);
    code.outs = cursor_u16(cursor);
    uint64_t try_count = cursor_u16(cursor);
    code.debug_info_offset = cursor_u32(cursor);
    uint64_t units = cursor_u32(cursor);
    code.instructions = cursor_take(cursor, 2 * units);
    if (try_count && units % 2)
        cursor_skip(cursor, 2);
    code.tries = cursor_take(cursor, DEX_TRY_SIZE * try_count);
    return code;
}

/* ---- debug_info_item ---- */

enum dex_debug_opcode {
    DEX_DEBUG_END_SEQUENCE,
    DEX_DEBUG_ADVANCE_PC,
    DEX_DEBUG_ADVANCE_LINE,
    DEX_DEBUG_START_LOCAL,
    DEX_DEBUG_START_LOCAL_EXTENDED,
    DEX_DEBUG_END_LOCAL,
    DEX_DEBUG_RESTART_LOCAL,
    DEX_DEBUG_SET_PROLOGUE_END,
    DEX_DEBUG_SET_EPILOGUE_BEGIN,
    DEX_DEBUG_SET_FILE,
    DEX_DEBUG_FIRST_SPECIAL,
};

/* ---- encoded_value ---- */

enum dex_value_type {
    DEX_VALUE_BYTE = 0x00,
    DEX_VALUE_SHORT = 0x02,
    DEX_VALUE_CHAR = 0x03,
    DEX_VALUE_INT = 0x04,
    DEX_VALUE_LONG = 0x06,
    DEX_VALUE_FLOAT = 0x10,
    DEX_VALUE_DOUBLE = 0x11,
    DEX_VALUE_METHOD_TYPE = 0x15,
    DEX_VALUE_METHOD_HANDLE = 0x16,
    DEX_VALUE_STRING = 0x17,
    DEX_VALUE_TYPE = 0x18,
    DEX_VALUE_FIELD = 0x19,
    DEX_VALUE_METHOD = 0x1A,
    DEX_VALUE_ENUM = 0x1B,
    DEX_VALUE_ARRAY = 0x1C,
    DEX_VALUE_ANNOTATION = 0x1D,
    DEX_VALUE_NULL = 0x1E,
    DEX_VALUE_BOOLEAN = 0x1F,
};

struct dex_value {
    enum dex_value_type type;
    unsigned table; /* the enum dex_section that `bits` indexes, or DEX_NO_TABLE */
    /* Signed integers are sign-extended; a float has its 32 bits and a double its 64. */
    uint64_t bits;
};

enum dex_value_extension {
    DEX_INVALID_VALUE_TYPE,
    DEX_NO_VALUE_BYTES,
    DEX_SIGN_EXTENDED,
    DEX_ZERO_EXTENDED,
    DEX_RIGHT_ZERO_EXTENDED
};

/* Indexed by enum dex_value_type. `size` is the exclusive upper bound of value_arg. */
extern const struct dex_value_format {
    uint8_t extension, size, table;
} dex_value_formats[32];

/* For an array or an annotation, reads only the header byte and leaves `cursor` at the contents. */
static ALWAYS_INLINE struct dex_value dex_read_value(struct cursor *cursor)
{
    uint8_t header = cursor_u8(cursor);
    unsigned argument = header >> 5;
    struct dex_value_format format = dex_value_formats[header & 0x1F];
    if (argument >= format.size) {
        cursor_fail(cursor);
        return (struct dex_value){DEX_VALUE_NULL, DEX_NO_TABLE, 0};
    }
    struct dex_value value = {header & 0x1F, format.table, argument};
    if (format.extension == DEX_NO_VALUE_BYTES)
        return value;

    unsigned bits = 8 * (argument + 1);
    value.bits = 0;
    uint8_t last = 0;
    for (unsigned shift = 0; shift < bits; shift += 8) {
        last = cursor_u8(cursor);
        value.bits |= (uint64_t)last << shift;
    }
    if (format.extension == DEX_SIGN_EXTENDED && bits < 64 && last >> 7)
        value.bits |= UINT64_MAX << bits;
    if (format.extension == DEX_RIGHT_ZERO_EXTENDED)
        value.bits <<= 8 * format.size - bits;
    return value;
}
