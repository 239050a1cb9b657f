#include "codec/tinker/rewrite.h"
#include "format/dex/walk_inline.h"

static inline uint32_t copy_uleb(struct rewrite *rewrite)
{
    uint32_t value = (uint32_t)read_uleb(&rewrite->in);
    output_write_uleb(&rewrite->out, value);
    return value;
}

static int32_t copy_sleb(struct rewrite *rewrite)
{
    int32_t value = (int32_t)cursor_sleb(&rewrite->in);
    output_write_sleb(&rewrite->out, value);
    return value;
}

/* `bias` is 1 for a uleb128p1. */
static inline void relocate_uleb(struct rewrite *rewrite, enum dex_section table, uint32_t bias)
{
    uint32_t index = (uint32_t)read_uleb(&rewrite->in) - bias;
    output_write_uleb(&rewrite->out, relocate_index(&rewrite->relocations[table], index) + bias);
}

/* ---- Items whose references have a fixed width ---- */

struct fixed_item {
    const struct relocations *relocations;
    enum dex_section section;
    uint8_t *copy;
    size_t start; /* offset of the old item */
};

static ALWAYS_INLINE void relocate_fixed_reference(void *context,
                                                   const struct dex_reference *reference)
{
    const struct fixed_item *item = context;
    /* Tinker reads type list entries as signed, so it does not relocate those above INT16_MAX. */
    if (item->section == DEX_TYPE_LISTS && reference->value > INT16_MAX)
        return;
    const struct relocations *relocations = &item->relocations[reference->target];
    uint32_t value = reference->target < DEX_TABLE_COUNT
                         ? relocate_index(relocations, reference->value)
                         : relocate_offset(relocations, reference->value);
    uint8_t *field = item->copy + (reference->at - item->start);
    if (reference->form == DEX_FORM_U16)
        store_u16(field, (uint16_t)value);
    else
        store_u32(field, value);
}

/* Copies the next old item unchanged. Returns the address of the copy, or null on failure. */
static uint8_t *copy_item(struct rewrite *rewrite, enum dex_section section)
{
    struct cursor old = rewrite->in;
    struct walk scan = {.cursor = old};
    walk_item(&scan, section);
    rewrite->in = scan.cursor;
    if (rewrite->in.failed)
        return nullptr;
    return output_write_bytes(&rewrite->out, old.data + old.at, rewrite->in.at - old.at);
}

static void rewrite_fixed(struct rewrite *rewrite, enum dex_section section)
{
    struct cursor old = rewrite->in;
    struct fixed_item item = {rewrite->relocations, section, copy_item(rewrite, section), old.at};
    if (item.copy && section != DEX_STRING_DATA)
        walk_item(&(struct walk){old, relocate_fixed_reference, &item}, section);
}

/* ---- Class data, code and debug information ---- */

static void rewrite_class_data(struct rewrite *rewrite)
{
    struct dex_members members = dex_open_members((struct span){rewrite->in.data, rewrite->in.size},
                                                  (uint32_t)rewrite->in.at);
    for (size_t list = 0; list < DEX_MEMBER_LIST_COUNT; list++)
        output_write_uleb(&rewrite->out, members.left[list]);
    uint32_t previous[DEX_MEMBER_LIST_COUNT] = {};
    while (dex_next_member(&members)) {
        bool method = members.list >= DEX_DIRECT_METHODS;
        uint32_t index = relocate_index(
            &rewrite->relocations[method ? DEX_METHOD_IDS : DEX_FIELD_IDS], members.index);
        output_write_uleb(&rewrite->out, index - previous[members.list]);
        previous[members.list] = index;
        output_write_uleb(&rewrite->out, members.access_flags);
        if (method)
            output_write_uleb(&rewrite->out, relocate_offset(&rewrite->relocations[DEX_CODE],
                                                             members.code_offset));
    }
    rewrite->in = members.cursor;
}

/* Like Tinker, leaves the addresses in tries and handlers unchanged, even if instructions grew. */
static void rewrite_handlers(struct rewrite *rewrite, uint8_t *tries, size_t tries_size)
{
    size_t old_start = rewrite->in.at;
    size_t new_start = rewrite->out.offset;
    /* By a handler's old offset in the list: its new offset. */
    auto offsets = &rewrite->scratch->handler_offsets;
    offsets->count = 0;
    for (uint32_t left = copy_uleb(rewrite); left && !rewrite->in.failed; left--) {
        size_t old_offset = rewrite->in.at - old_start;
        while (offsets->count <= min_size(old_offset, UINT16_MAX) && !offsets->failed)
            array_push(offsets, (uint16_t)(rewrite->out.offset - new_start));
        int64_t size = copy_sleb(rewrite);
        for (int64_t type_count = size < 0 ? -size : size; type_count && !rewrite->in.failed;
             type_count--) {
            relocate_uleb(rewrite, DEX_TYPE_IDS, 0);
            copy_uleb(rewrite);
        }
        if (size <= 0)
            copy_uleb(rewrite);
    }
    for (size_t offset = DEX_TRY_SIZE - 2; offset < tries_size; offset += DEX_TRY_SIZE) {
        uint16_t old_offset = load_u16(tries + offset);
        if (old_offset < offsets->count)
            store_u16(tries + offset, offsets->items[old_offset]);
        else
            cursor_fail(&rewrite->in);
    }
}

static void rewrite_code(struct rewrite *rewrite)
{
    const uint8_t *old_header = rewrite->in.data + rewrite->in.at;
    struct dex_code code = dex_read_code(&rewrite->in);
    uint8_t *header = rewrite->in.failed
                          ? nullptr
                          : output_write_bytes(&rewrite->out, old_header, DEX_CODE_HEADER_SIZE);
    if (!header)
        return;
    size_t start = rewrite->out.offset;
    /* Passes a copy, so that the address of the caller's does not escape and it can stay in
     * registers. */
    struct rewrite local_copy = *rewrite;
    rewrite_instructions(&local_copy, code.instructions);
    rewrite->in = local_copy.in;
    rewrite->out = local_copy.out;
    store_u32(header + DEX_CODE_UNITS_OFFSET, (uint32_t)((rewrite->out.offset - start) / 2));
    if (!code.tries.size)
        return;
    output_align(&rewrite->out, 4);
    uint8_t *tries = output_write_bytes(&rewrite->out, code.tries.data, code.tries.size);
    if (tries)
        rewrite_handlers(rewrite, tries, code.tries.size);
}

void rewrite_debug_offsets(const struct relocations *relocations, uint8_t *file)
{
    for (uint32_t item = 0; item < relocations[DEX_CODE].count; item++) {
        if (relocations[DEX_CODE].new_values[item] == DEX_NO_INDEX)
            continue;
        uint8_t *field = file + relocations[DEX_CODE].new_values[item] + DEX_CODE_DEBUG_INFO_OFFSET;
        store_u32(field, relocate_offset(&relocations[DEX_DEBUG_INFO], load_u32(field)));
    }
}

static void rewrite_debug_info(struct rewrite *rewrite)
{
    copy_uleb(rewrite);
    for (uint32_t parameters = copy_uleb(rewrite); parameters && !rewrite->in.failed; parameters--)
        relocate_uleb(rewrite, DEX_STRING_IDS, 1);
    for (;;) {
        uint8_t opcode = cursor_u8(&rewrite->in);
        output_write_u8(&rewrite->out, opcode);
        switch (opcode) {
        case DEX_DEBUG_END_SEQUENCE:
            return;
        case DEX_DEBUG_ADVANCE_LINE:
            copy_sleb(rewrite);
            break;
        case DEX_DEBUG_ADVANCE_PC:
        case DEX_DEBUG_END_LOCAL:
        case DEX_DEBUG_RESTART_LOCAL:
            copy_uleb(rewrite);
            break;
        case DEX_DEBUG_START_LOCAL:
        case DEX_DEBUG_START_LOCAL_EXTENDED:
            copy_uleb(rewrite);
            relocate_uleb(rewrite, DEX_STRING_IDS, 1);
            relocate_uleb(rewrite, DEX_TYPE_IDS, 1);
            if (opcode == DEX_DEBUG_START_LOCAL)
                break;
            [[fallthrough]];
        case DEX_DEBUG_SET_FILE:
            relocate_uleb(rewrite, DEX_STRING_IDS, 1);
            break;
        default:
            break;
        }
    }
}

/* ---- Encoded values ---- */

static void write_value(struct section_output *out, enum dex_value_type type, uint64_t bits,
                        size_t size)
{
    output_write_u8(out, (uint8_t)((size - 1) << 5 | type));
    output_write_bytes(out, &bits, size);
}

static void write_integer(struct section_output *out, enum dex_value_type type, uint64_t bits,
                          bool sign)
{
    uint64_t magnitude = sign ? (bits ^ (uint64_t)((int64_t)bits >> 63)) << 1 : bits;
    size_t size = 1;
    while (size < 8 && magnitude >> 8 * size)
        size++;
    write_value(out, type, bits, size);
}

/* Writes a float or a double. Like Java, it gives every NaN the same bits. */
static void write_float(struct section_output *out, struct dex_value value)
{
    bool single = value.type == DEX_VALUE_FLOAT;
    uint64_t bits = single ? value.bits << 32 : value.bits;
    uint64_t infinity = single ? 0x7F80000000000000 : 0x7FF0000000000000;
    if ((bits & INT64_MAX) > infinity)
        bits = infinity | infinity >> 1;
    size_t size = 8;
    for (; size > 1 && !(bits & 0xFF); size--)
        bits >>= 8;
    write_value(out, value.type, bits, size);
}

static enum dex_value_type rewrite_value(struct rewrite *rewrite)
{
    struct dex_value value = dex_read_value(&rewrite->in);
    struct section_output *out = &rewrite->out;
    if (value.table != DEX_NO_TABLE) {
        uint32_t index = relocate_index(&rewrite->relocations[value.table], (uint32_t)value.bits);
        write_integer(out, value.type, index == DEX_NO_INDEX ? UINT64_MAX : index, false);
    } else if (value.type == DEX_VALUE_FLOAT || value.type == DEX_VALUE_DOUBLE)
        write_float(out, value);
    else if (value.type <= DEX_VALUE_LONG)
        write_integer(out, value.type, value.bits, value.type != DEX_VALUE_CHAR);
    else if (value.type == DEX_VALUE_BOOLEAN && value.bits)
        output_write_u8(out, 1 << 5 | DEX_VALUE_BOOLEAN);
    else
        output_write_u8(out, (uint8_t)value.type);
    return value.type;
}

/* Rewrites the contents of an array or an annotation, including nested values. */
static void rewrite_values(struct rewrite *rewrite, enum dex_value_type type)
{
    uint32_t left[DEX_MAX_VALUE_DEPTH];
    bool named[DEX_MAX_VALUE_DEPTH];
    for (size_t depth = 0; !rewrite->in.failed; type = rewrite_value(rewrite)) {
        if (type == DEX_VALUE_ARRAY || type == DEX_VALUE_ANNOTATION) {
            if (depth == DEX_MAX_VALUE_DEPTH)
                break;
            named[depth] = type == DEX_VALUE_ANNOTATION;
            if (named[depth])
                relocate_uleb(rewrite, DEX_TYPE_IDS, 0);
            left[depth++] = copy_uleb(rewrite);
        }
        while (depth && !left[depth - 1])
            depth--;
        if (!depth)
            return;
        left[depth - 1]--;
        if (named[depth - 1])
            relocate_uleb(rewrite, DEX_STRING_IDS, 0);
    }
    cursor_fail(&rewrite->in);
}

static void rewrite_item(struct rewrite *rewrite, enum dex_section section)
{
    switch (section) {
    case DEX_CLASS_DATA:
        rewrite_class_data(rewrite);
        break;
    case DEX_CODE:
        rewrite_code(rewrite);
        break;
    case DEX_DEBUG_INFO:
        rewrite_debug_info(rewrite);
        break;
    case DEX_ENCODED_ARRAYS:
        rewrite_values(rewrite, DEX_VALUE_ARRAY);
        break;
    case DEX_ANNOTATIONS:
        output_write_u8(&rewrite->out, cursor_u8(&rewrite->in));
        rewrite_values(rewrite, DEX_VALUE_ANNOTATION);
        break;
    default:
        rewrite_fixed(rewrite, section);
    }
}

static ALWAYS_INLINE void rewrite_run(struct rewrite *shared, enum dex_section section,
                                      uint32_t count)
{
    /* Output bytes could alias *shared, but not a local copy, which can stay in registers. */
    struct rewrite rewrite = *shared;
    for (; count && !rewrite.in.failed && !rewrite.out.failed; count--) {
        uint32_t number = rewrite_start_old(&rewrite, section);
        rewrite.own_relocations->new_values[number] = rewrite_start_new(&rewrite, section);
        if (rewrite.copies_verbatim)
            copy_item(&rewrite, section);
        else
            rewrite_item(&rewrite, section);
    }
    *shared = rewrite;
}

/* The two largest sections get specialized loops. */
[[gnu::flatten]] void rewrite_items(struct rewrite *rewrite, enum dex_section section,
                                    uint32_t count)
{
    if (section == DEX_CODE)
        rewrite_run(rewrite, DEX_CODE, count);
    else if (section == DEX_DEBUG_INFO)
        rewrite_run(rewrite, DEX_DEBUG_INFO, count);
    else
        rewrite_run(rewrite, section, count);
}
