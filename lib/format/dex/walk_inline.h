/* The implementation of dex_walk. Hot loops call walk_item directly, to inline their visitor. */
#pragma once

#include "format/dex/instruction.h"
#include "format/dex/item.h"
#include "format/dex/walk.h"

struct walk {
    struct cursor cursor;
    dex_visitor visit;
    void *context;
};

/* cursor_uleb, with sizes of up to 3 bytes unrolled. */
static ALWAYS_INLINE uint64_t read_uleb(struct cursor *cursor)
{
    size_t remaining = cursor_left(cursor);
    const uint8_t *bytes = cursor->data + cursor->at;
    if (remaining >= 1 && bytes[0] < 0x80) {
        cursor->at += 1;
        return bytes[0];
    }
    if (remaining >= 3 && (bytes[1] & bytes[2]) < 0x80) {
        uint32_t third = bytes[1] >> 7;
        cursor->at += 2 + third;
        return (bytes[0] & 0x7FU) | (bytes[1] & 0x7FU) << 7 | (bytes[2] & -third) << 14;
    }
    struct cursor copy = *cursor;
    uint64_t value = cursor_uleb(&copy);
    *cursor = copy;
    return value;
}

/* Loop condition: decrements the untrusted `count`; false at 0 or once the cursor has failed. */
static ALWAYS_INLINE bool has_next_element(const struct walk *walk, uint64_t *count)
{
    return !walk->cursor.failed && (*count)-- > 0;
}

/* Calls the visitor for the reference between `offset` and the cursor. */
static ALWAYS_INLINE void visit_reference(const struct walk *walk, enum dex_section target,
                                          enum dex_form form, uint32_t value, size_t offset)
{
    if (walk->visit && !walk->cursor.failed)
        walk->visit(walk->context,
                    &(struct dex_reference){target, form, value, offset, walk->cursor.at - offset});
}

static ALWAYS_INLINE void walk_u16_reference(struct walk *walk, enum dex_section target)
{
    size_t offset = walk->cursor.at;
    visit_reference(walk, target, DEX_FORM_U16, cursor_u16(&walk->cursor), offset);
}

static ALWAYS_INLINE void walk_u32_reference(struct walk *walk, enum dex_section target)
{
    size_t offset = walk->cursor.at;
    visit_reference(walk, target, DEX_FORM_U32, cursor_u32(&walk->cursor), offset);
}

static ALWAYS_INLINE void walk_uleb_reference(struct walk *walk, enum dex_section target)
{
    size_t offset = walk->cursor.at;
    visit_reference(walk, target, DEX_FORM_ULEB, (uint32_t)read_uleb(&walk->cursor), offset);
}

static ALWAYS_INLINE void walk_optional_reference(struct walk *walk, enum dex_section target)
{
    size_t offset = walk->cursor.at;
    visit_reference(walk, target, DEX_FORM_ULEB_P1, (uint32_t)read_uleb(&walk->cursor) - 1, offset);
}

static ALWAYS_INLINE void walk_member_id(struct walk *walk, enum dex_section type_table)
{
    walk_u16_reference(walk, DEX_TYPE_IDS);
    walk_u16_reference(walk, type_table);
    walk_u32_reference(walk, DEX_STRING_IDS);
}

static ALWAYS_INLINE void walk_method_handle(struct walk *walk)
{
    uint16_t kind = (uint16_t)cursor_u32(&walk->cursor);
    walk_u16_reference(walk, dex_get_method_handle_table(kind));
    cursor_skip(&walk->cursor, 2);
}

static ALWAYS_INLINE void walk_class_def(struct walk *walk)
{
    walk_u32_reference(walk, DEX_TYPE_IDS);
    cursor_skip(&walk->cursor, 4);
    walk_u32_reference(walk, DEX_TYPE_IDS);
    walk_u32_reference(walk, DEX_TYPE_LISTS);
    walk_u32_reference(walk, DEX_STRING_IDS);
    walk_u32_reference(walk, DEX_DIRECTORIES);
    walk_u32_reference(walk, DEX_CLASS_DATA);
    walk_u32_reference(walk, DEX_ENCODED_ARRAYS);
}

static ALWAYS_INLINE void walk_string(struct cursor *cursor)
{
    read_uleb(cursor);
    const uint8_t *start = cursor->data + cursor->at;
    const uint8_t *end = cursor->failed ? nullptr : memchr(start, 0, cursor_left(cursor));
    cursor_skip(cursor, end ? (uint64_t)(end - start) + 1 : UINT64_MAX);
}

static ALWAYS_INLINE void walk_offset_list(struct walk *walk, enum dex_section target)
{
    for (uint64_t count = cursor_u32(&walk->cursor); has_next_element(walk, &count);)
        walk_u32_reference(walk, target);
}

static ALWAYS_INLINE void walk_class_data(struct walk *walk)
{
    struct cursor *cursor = &walk->cursor;
    uint64_t counts[DEX_MEMBER_LIST_COUNT];
    for (size_t list = 0; list < DEX_MEMBER_LIST_COUNT; list++)
        counts[list] = read_uleb(cursor);

    for (size_t list = 0; list < DEX_MEMBER_LIST_COUNT; list++) {
        bool is_method_list = list >= DEX_DIRECT_METHODS;
        uint32_t index = 0;
        for (enum dex_form form = DEX_FORM_ULEB; has_next_element(walk, &counts[list]);
             form = DEX_FORM_ULEB_DIFF) {
            size_t offset = cursor->at;
            index += (uint32_t)read_uleb(cursor);
            visit_reference(walk, is_method_list ? DEX_METHOD_IDS : DEX_FIELD_IDS, form, index,
                            offset);
            read_uleb(cursor);
            if (is_method_list)
                walk_uleb_reference(walk, DEX_CODE);
        }
    }
}

static ALWAYS_INLINE void walk_instructions(struct walk *walk, struct span instructions)
{
    // NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): the caller checked the cursor
    size_t start = (size_t)(instructions.data - walk->cursor.data);
    struct walk inner = *walk;
    inner.cursor.at = start;
    inner.cursor.size = start + instructions.size;

    for (struct span next; (next = dex_next_instruction(&inner.cursor)).size;) {
        struct dex_opcode opcode = dex_opcodes[next.data[0]];
        if (opcode.table == DEX_NO_TABLE)
            continue;
        struct walk operands = inner;
        operands.cursor.at -= next.size - 2;
        if (opcode.format == DEX_FORMAT_31C)
            walk_u32_reference(&operands, opcode.table);
        else
            walk_u16_reference(&operands, opcode.table);
        if (opcode.format == DEX_FORMAT_45CC || opcode.format == DEX_FORMAT_4RCC) {
            cursor_skip(&operands.cursor, 2);
            walk_u16_reference(&operands, DEX_PROTO_IDS);
        }
    }
    if (inner.cursor.failed)
        cursor_fail(&walk->cursor);
}

static ALWAYS_INLINE void walk_handlers(struct walk *walk)
{
    struct cursor *cursor = &walk->cursor;
    for (uint64_t handler_count = read_uleb(cursor); has_next_element(walk, &handler_count);) {
        int64_t size = cursor_sleb(cursor);
        for (uint64_t typed_count = size < 0 ? -(uint64_t)size : (uint64_t)size;
             has_next_element(walk, &typed_count);) {
            walk_uleb_reference(walk, DEX_TYPE_IDS);
            read_uleb(cursor);
        }
        if (size <= 0)
            read_uleb(cursor);
    }
}

static ALWAYS_INLINE void walk_code(struct walk *walk)
{
    struct walk header = *walk;
    struct dex_code code = dex_read_code(&walk->cursor);
    if (walk->cursor.failed)
        return;
    if (walk->visit) {
        cursor_skip(&header.cursor, DEX_CODE_DEBUG_INFO_OFFSET);
        walk_u32_reference(&header, DEX_DEBUG_INFO);
        walk_instructions(walk, code.instructions);
    }
    if (code.tries.size)
        walk_handlers(walk);
}

static ALWAYS_INLINE void walk_debug_info(struct walk *walk)
{
    struct cursor *cursor = &walk->cursor;
    read_uleb(cursor);
    for (uint64_t parameter_count = read_uleb(cursor); has_next_element(walk, &parameter_count);)
        walk_optional_reference(walk, DEX_STRING_IDS);

    for (uint8_t opcode; (opcode = cursor_u8(cursor)) != DEX_DEBUG_END_SEQUENCE;) {
        if (opcode <= DEX_DEBUG_RESTART_LOCAL)
            read_uleb(cursor);
        if (opcode == DEX_DEBUG_START_LOCAL || opcode == DEX_DEBUG_START_LOCAL_EXTENDED) {
            walk_optional_reference(walk, DEX_STRING_IDS);
            walk_optional_reference(walk, DEX_TYPE_IDS);
        }
        if (opcode == DEX_DEBUG_START_LOCAL_EXTENDED || opcode == DEX_DEBUG_SET_FILE)
            walk_optional_reference(walk, DEX_STRING_IDS);
    }
}

/* An array or an annotation that is being walked. */
struct value_frame {
    uint64_t remaining;
    bool has_names;
};

static ALWAYS_INLINE struct value_frame enter_container(struct walk *walk, enum dex_value_type type)
{
    if (type == DEX_VALUE_ANNOTATION)
        walk_uleb_reference(walk, DEX_TYPE_IDS);
    return (struct value_frame){read_uleb(&walk->cursor), type == DEX_VALUE_ANNOTATION};
}

static ALWAYS_INLINE void walk_values(struct walk *walk, enum dex_value_type outer)
{
    struct value_frame stack[DEX_MAX_VALUE_DEPTH];
    stack[0] = enter_container(walk, outer);
    for (size_t depth = 1; depth;) {
        if (!has_next_element(walk, &stack[depth - 1].remaining)) {
            depth--;
            continue;
        }
        if (stack[depth - 1].has_names)
            walk_uleb_reference(walk, DEX_STRING_IDS);
        size_t offset = walk->cursor.at;
        struct dex_value value = dex_read_value(&walk->cursor);
        if (value.table != DEX_NO_TABLE)
            visit_reference(walk, value.table, DEX_FORM_VALUE, (uint32_t)value.bits, offset);
        if (value.type != DEX_VALUE_ARRAY && value.type != DEX_VALUE_ANNOTATION)
            continue;
        if (depth == DEX_MAX_VALUE_DEPTH)
            cursor_fail(&walk->cursor);
        else
            stack[depth++] = enter_container(walk, value.type);
    }
}

static ALWAYS_INLINE void walk_directory(struct walk *walk)
{
    static const enum dex_section pairs[][2] = {
        {DEX_FIELD_IDS, DEX_ANNOTATION_SETS},
        {DEX_METHOD_IDS, DEX_ANNOTATION_SETS},
        {DEX_METHOD_IDS, DEX_ANNOTATION_SET_LISTS},
    };
    walk_u32_reference(walk, DEX_ANNOTATION_SETS);
    uint64_t counts[COUNT_OF(pairs)];
    for (size_t list = 0; list < COUNT_OF(pairs); list++)
        counts[list] = cursor_u32(&walk->cursor);
    for (size_t list = 0; list < COUNT_OF(pairs); list++) {
        while (has_next_element(walk, &counts[list])) {
            walk_u32_reference(walk, pairs[list][0]);
            walk_u32_reference(walk, pairs[list][1]);
        }
    }
}

/* Skips an item whose total size is the u32 at `size_offset` from its start. */
static ALWAYS_INLINE void skip_sized_item(struct cursor *cursor, uint32_t size_offset)
{
    cursor_skip(cursor, size_offset);
    cursor_skip(cursor, (uint64_t)cursor_u32(cursor) - size_offset - 4);
}

static ALWAYS_INLINE void walk_item(struct walk *walk, enum dex_section section)
{
    struct cursor *cursor = &walk->cursor;
    switch (section) {
    case DEX_STRING_IDS:
        walk_u32_reference(walk, DEX_STRING_DATA);
        break;
    case DEX_TYPE_IDS:
        walk_u32_reference(walk, DEX_STRING_IDS);
        break;
    case DEX_PROTO_IDS:
        walk_u32_reference(walk, DEX_STRING_IDS);
        walk_u32_reference(walk, DEX_TYPE_IDS);
        walk_u32_reference(walk, DEX_TYPE_LISTS);
        break;
    case DEX_FIELD_IDS:
        walk_member_id(walk, DEX_TYPE_IDS);
        break;
    case DEX_METHOD_IDS:
        walk_member_id(walk, DEX_PROTO_IDS);
        break;
    case DEX_CALL_SITE_IDS:
        walk_u32_reference(walk, DEX_ENCODED_ARRAYS);
        break;
    case DEX_METHOD_HANDLES:
        walk_method_handle(walk);
        break;
    case DEX_CLASS_DEFS:
        walk_class_def(walk);
        break;
    case DEX_STRING_DATA:
        walk_string(cursor);
        break;
    case DEX_TYPE_LISTS:
        for (uint64_t count = cursor_u32(cursor); has_next_element(walk, &count);)
            walk_u16_reference(walk, DEX_TYPE_IDS);
        break;
    case DEX_CLASS_DATA:
        walk_class_data(walk);
        break;
    case DEX_CODE:
        walk_code(walk);
        break;
    case DEX_DEBUG_INFO:
        walk_debug_info(walk);
        break;
    case DEX_ENCODED_ARRAYS:
        walk_values(walk, DEX_VALUE_ARRAY);
        break;
    case DEX_DIRECTORIES:
        walk_directory(walk);
        break;
    case DEX_ANNOTATION_SET_LISTS:
        walk_offset_list(walk, DEX_ANNOTATION_SETS);
        break;
    case DEX_ANNOTATION_SETS:
        walk_offset_list(walk, DEX_ANNOTATIONS);
        break;
    case DEX_ANNOTATIONS:
        cursor_skip(cursor, 1);
        walk_values(walk, DEX_VALUE_ANNOTATION);
        break;
    case DEX_HIDDEN_API:
        skip_sized_item(cursor, 0);
        break;
    case DEX_MAP_LIST:
        cursor_skip(cursor, (uint64_t)cursor_u32(cursor) * DEX_MAP_ENTRY_SIZE);
        break;
    default:
        skip_sized_item(cursor, DEX_FILE_SIZE_OFFSET + 4);
    }
}
