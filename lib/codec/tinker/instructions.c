#include <stdckdint.h>

#include "codec/tinker/rewrite.h"
#include "format/dex/instruction.h"

constexpr uint32_t OP_GOTO = 0x28; /* goto/16 and goto/32 follow it */
constexpr uint32_t OP_PACKED_SWITCH = 0x2B;
constexpr uint32_t OP_SPARSE_SWITCH = 0x2C;
constexpr uint32_t MAX_GROWTH_FACTOR = 3; /* a goto can become a goto/32 */

static inline void relocate_unit(const struct relocations *relocations, uint8_t *unit)
{
    store_u16(unit, (uint16_t)relocate_index(relocations, load_u16(unit)));
}

static inline void clear_unused_registers(uint8_t *instruction)
{
    unsigned count = instruction[1] >> 4;
    if (count >= 5)
        return;
    instruction[1] &= 0xF0;
    store_u16(instruction + 4, (uint16_t)(load_u16(instruction + 4) & ((1U << 4 * count) - 1)));
}

static bool is_switch_payload(const uint8_t *instruction)
{
    uint16_t unit = load_u16(instruction);
    return unit == DEX_PACKED_SWITCH_PAYLOAD || unit == DEX_SPARSE_SWITCH_PAYLOAD;
}

/* Whether this old instruction is a const-string whose new index exceeds 16 bits. */
static inline bool becomes_jumbo(const struct relocations *relocations, const uint8_t *instruction)
{
    return *instruction == DEX_OP_CONST_STRING &&
           (int32_t)relocate_index(&relocations[DEX_STRING_IDS], load_u16(instruction + 2)) >
               UINT16_MAX;
}

/* Relocates the indices in `copy`, a copy of `old`, and clears its unused bits. */
static inline void relocate_instruction(const struct relocations *relocations, struct span old,
                                        uint8_t *copy)
{
    struct dex_opcode opcode = dex_opcodes[*old.data];
    switch (opcode.format) {
    case DEX_FORMAT_45CC:
        clear_unused_registers(copy);
        [[fallthrough]];
    case DEX_FORMAT_4RCC:
        relocate_unit(&relocations[DEX_PROTO_IDS], copy + 6);
        relocate_unit(&relocations[opcode.table], copy + 2);
        break;
    case DEX_FORMAT_35C:
        clear_unused_registers(copy);
        [[fallthrough]];
    case DEX_FORMAT_21C:
    case DEX_FORMAT_22C:
    case DEX_FORMAT_3RC:
        relocate_unit(&relocations[opcode.table], copy + 2);
        break;
    case DEX_FORMAT_31C:
        store_u32(copy + 2, relocate_index(&relocations[opcode.table], load_u32(old.data + 2)));
        break;
    case DEX_FORMAT_10X:
    case DEX_FORMAT_20T:
    case DEX_FORMAT_30T:
    case DEX_FORMAT_32X:
        if (*old.data)
            copy[1] = 0;
        else if (load_u16(old.data) == DEX_ARRAY_PAYLOAD && old.data[2] & old.data[4] & 1)
            copy[old.size - 1] = 0; /* the padding after an odd number of bytes */
        break;
    default:
        break;
    }
}

/* ---- Reassembly, when instructions may move. Addresses count 16-bit code units. ---- */

struct reassembly {
    struct rewrite *rewrite;
    uint32_t size;           /* of the old instructions, in code units */
    uint32_t *new_addresses; /* by old address: the new address */
    uint32_t *old_bases;     /* by old address: the base of a switch payload's targets */
    uint32_t *new_bases;     /* the same by new address */
};

static uint32_t load_short_distance(const uint8_t *instruction)
{
    return (uint32_t)(int16_t)load_u16(instruction + 2);
}

/* Returns a goto's width in code units and sets `distance`. Returns 0 for other instructions. */
static uint32_t read_goto(struct span instruction, uint32_t *distance)
{
    switch (*instruction.data) {
    case OP_GOTO:
        *distance = (uint32_t)(int8_t)instruction.data[1];
        return 1;
    case OP_GOTO + 1:
        *distance = load_short_distance(instruction.data);
        return 2;
    case OP_GOTO + 2:
        *distance = load_u32(instruction.data + 2);
        return 3;
    default:
        return 0;
    }
}

static bool fits_in_unit(uint32_t distance)
{
    return (int32_t)distance == (int16_t)distance;
}

static uint32_t widen_goto(uint32_t width, uint32_t distance)
{
    if (width == 1 && (int32_t)distance == (int8_t)distance)
        return 1;
    return width <= 2 && fits_in_unit(distance) ? 2 : 3;
}

static uint32_t get_new_address(const struct reassembly *reassembly, uint32_t address)
{
    return address < reassembly->size ? reassembly->new_addresses[address] : address;
}

/* Fills `new_addresses` with two quirks of Tinker's: it sizes a goto by its old target minus its
 * new address, and it does not record the new address of an invoke-polymorphic. */
static void plan_addresses(struct reassembly *reassembly, struct span instructions)
{
    struct cursor cursor = cursor_at(instructions, 0);
    uint32_t next = 0;
    for (struct span old; (old = dex_next_instruction(&cursor)).size;) {
        uint32_t address = (uint32_t)(old.data - instructions.data) / 2;
        enum dex_format format = dex_opcodes[*old.data].format;
        if (format != DEX_FORMAT_45CC && format != DEX_FORMAT_4RCC)
            reassembly->new_addresses[address] = next;
        uint32_t distance;
        uint32_t width = read_goto(old, &distance);
        if (width)
            next += widen_goto(width, address + distance - next);
        else
            next +=
                (uint32_t)old.size / 2 + becomes_jumbo(reassembly->rewrite->relocations, old.data);
    }
}

static void write_goto(struct section_output *out, uint32_t width, uint32_t distance)
{
    output_write_u8(out, (uint8_t)(OP_GOTO + width - 1));
    if (width > 1)
        output_write_u8(out, 0);
    output_write_bytes(out, &distance, (size_t)1 << (width - 1));
}

/* Updates the branch targets in `copy`, which moves from `old_address` to `new_address`. */
static void update_branch_targets(struct reassembly *reassembly, uint8_t *copy, size_t size,
                                  uint32_t old_address, uint32_t new_address)
{
    enum dex_format format = dex_opcodes[*copy].format;
    if (format == DEX_FORMAT_21T || format == DEX_FORMAT_22T) {
        uint32_t distance =
            get_new_address(reassembly, old_address + load_short_distance(copy)) - new_address;
        if (!fits_in_unit(distance))
            cursor_fail(&reassembly->rewrite->in);
        store_u16(copy + 2, (uint16_t)distance);
    } else if (format == DEX_FORMAT_31T) {
        uint32_t old_target = old_address + load_u32(copy + 2);
        uint32_t new_target = get_new_address(reassembly, old_target);
        store_u32(copy + 2, new_target - new_address);
        if ((*copy == OP_PACKED_SWITCH || *copy == OP_SPARSE_SWITCH) &&
            old_target < reassembly->size) {
            reassembly->old_bases[old_target] = old_address;
            reassembly->new_bases[new_target] = new_address;
        }
    } else if (is_switch_payload(copy)) {
        for (size_t offset = size - 4 * (size_t)load_u16(copy + 2); offset < size; offset += 4) {
            uint32_t target = get_new_address(reassembly, reassembly->old_bases[old_address] +
                                                              load_u32(copy + offset));
            store_u32(copy + offset, target - reassembly->new_bases[new_address]);
        }
    }
}

static void write_instructions(struct reassembly *reassembly, struct span instructions)
{
    const struct relocations *relocations = reassembly->rewrite->relocations;
    struct section_output *out = &reassembly->rewrite->out;
    size_t start = out->offset;
    struct cursor cursor = cursor_at(instructions, 0);
    for (struct span old; (old = dex_next_instruction(&cursor)).size;) {
        uint32_t old_address = (uint32_t)(old.data - instructions.data) / 2;
        uint32_t new_address = (uint32_t)(out->offset - start) / 2;
        uint32_t distance;
        uint32_t width = read_goto(old, &distance);
        if (width) {
            distance = get_new_address(reassembly, old_address + distance) - new_address;
            write_goto(out, widen_goto(width, distance), distance);
        } else if (becomes_jumbo(relocations, old.data)) {
            output_write_u8(out, DEX_OP_CONST_STRING_JUMBO);
            output_write_u8(out, old.data[1]);
            output_write_u32(out,
                             relocate_index(&relocations[DEX_STRING_IDS], load_u16(old.data + 2)));
        } else {
            uint8_t *copy = output_write_bytes(out, old.data, old.size);
            if (!copy)
                return;
            relocate_instruction(relocations, old, copy);
            update_branch_targets(reassembly, copy, old.size, old_address, new_address);
        }
    }
}

static void reassemble_instructions(struct rewrite *rewrite, struct span instructions)
{
    size_t size = instructions.size / 2;
    size_t word_count;
    if (ckd_mul(&word_count, size, 2 + MAX_GROWTH_FACTOR))
        rewrite->scratch->addresses.failed = true;
    if (!array_reserve(&rewrite->scratch->addresses, word_count))
        return;
    uint32_t *words = rewrite->scratch->addresses.items;
    struct reassembly reassembly = {rewrite, (uint32_t)size, words, words + size, words + 2 * size};
    /* Tinker reads a payload that no earlier switch refers to relative to its second code unit, and
     * writes it relative to its first. */
    for (uint32_t address = 0; address < size; address++) {
        reassembly.new_addresses[address] = address;
        reassembly.old_bases[address] = address + 1;
    }
    for (uint32_t address = 0; address < MAX_GROWTH_FACTOR * size; address++)
        reassembly.new_bases[address] = address;
    plan_addresses(&reassembly, instructions);
    write_instructions(&reassembly, instructions);
}

/* ---- The fast path, which has no branch on the opcode, since that would mispredict ---- */

enum unused_bits { NO_BITS, SECOND_BYTE, UNUSED_REGISTERS };
constexpr uint32_t WORD_SIZE = 8;

void rewrite_prepare_opcodes(const struct relocations *relocations,
                             struct simple_opcode opcodes[256])
{
    static const uint32_t no_value;
    for (size_t i = 0; i < COUNT_OF(dex_opcodes); i++) {
        struct dex_opcode opcode = dex_opcodes[i];
        enum dex_format format = opcode.format;
        bool relocated = opcode.table != DEX_NO_TABLE && relocations[opcode.table].count;
        bool is_simple =
            i && format != DEX_FORMAT_31C && format != DEX_FORMAT_45CC && format != DEX_FORMAT_4RCC;
        opcodes[i] = (struct simple_opcode){
            .new_values = relocated ? relocations[opcode.table].new_values : &no_value,
            .count = relocated ? relocations[opcode.table].count : 0,
            .size = is_simple ? (uint8_t)(2 * opcode.units) : 0,
            .unused_bits = format == DEX_FORMAT_35C ? UNUSED_REGISTERS : NO_BITS,
        };
        if (format == DEX_FORMAT_10X || format == DEX_FORMAT_20T || format == DEX_FORMAT_30T ||
            format == DEX_FORMAT_32X)
            opcodes[i].unused_bits = SECOND_BYTE;
    }
}

/* Relocates simple instructions from `input` into their copy at `output`, up to the first other
 * one, and returns their total size. It reads and writes WORD_SIZE bytes for each. Sets
 * `needs_jumbo` if a const-string's index no longer fits. */
static size_t relocate_simple_instructions(const struct simple_opcode *opcodes,
                                           const uint8_t *input, size_t size, uint8_t *output,
                                           bool *needs_jumbo)
{
    /* The bits to clear, by the high nibble of the second byte, which in a call is the register
     * count. */
    static const uint64_t cleared[][16] = {
        [SECOND_BYTE] = {[0 ... 15] = 0xFF00},
        [UNUSED_REGISTERS] = {0xFFFF00000F00, 0xFFF000000F00, 0xFF0000000F00, 0xF00000000F00,
                              0xF00},
    };
    size_t offset = 0;
    bool grows = false;
    for (struct simple_opcode opcode; offset < size && (opcode = opcodes[input[offset]]).size;
         offset += opcode.size) {
        uint64_t word = load_u64(input + offset);
        uint32_t unit = (uint16_t)(word >> 16);
        uint32_t is_index = -(uint32_t)(unit < opcode.count);
        uint32_t relocated = (opcode.new_values[unit & is_index] & is_index) | (unit & ~is_index);
        grows |= ((uint8_t)word == DEX_OP_CONST_STRING) & ((int32_t)relocated > UINT16_MAX);
        word &= ~cleared[opcode.unused_bits][word >> 12 & 0xF];
        store_u64(output + offset, word ^ (uint64_t)(uint16_t)(unit ^ relocated) << 16);
    }
    *needs_jumbo |= grows;
    return offset;
}

void rewrite_instructions(struct rewrite *rewrite, struct span instructions)
{
    uint8_t *copy = output_write_bytes(&rewrite->out, instructions.data, instructions.size);
    if (!copy)
        return;
    bool may_overrun = cursor_left(&rewrite->in) >= WORD_SIZE &&
                       rewrite->out.end - rewrite->out.offset >= WORD_SIZE;
    bool addresses_change = false;
    struct cursor cursor = cursor_at(instructions, 0);
    while (cursor_left(&cursor)) {
        if (may_overrun)
            cursor_skip(&cursor, relocate_simple_instructions(
                                     rewrite->opcodes, cursor.data + cursor.at,
                                     cursor_left(&cursor), copy + cursor.at, &addresses_change));
        struct span old = dex_next_instruction(&cursor);
        if (!old.size)
            break;
        relocate_instruction(rewrite->relocations, old, copy + (old.data - instructions.data));
        addresses_change |=
            is_switch_payload(old.data) || becomes_jumbo(rewrite->relocations, old.data);
    }
    if (cursor.failed) {
        cursor_fail(&rewrite->in);
    } else if (addresses_change) {
        rewrite->out.offset -= instructions.size;
        reassemble_instructions(rewrite, instructions);
    }
}
