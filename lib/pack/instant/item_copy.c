/* Copies code, debug info and encoded values from a source dex, and applies their relocations. */
#include "format/dex/instruction.h"
#include "format/dex/opcodes.h"
#include "format/dex/walk.h"
#include "pack/instant/dex_emitter.h"

/* The code units of the null check: an invoke, and a nop that keeps switch payloads aligned. */
constexpr uint8_t NULL_CHECK_UNITS = 4;
/* The value_arg bits of an encoded_value with two bytes of data. */
constexpr uint8_t VALUE_SIZE_TWO = 1 << 5;

const struct symbol receiver_check_method = {DEX_METHOD_IDS, OBJECT_TYPE, "getClass",
                                             "()Ljava/lang/Class;"};

static struct cursor open_item(const struct source_item *item)
{
    return cursor_at(item->dex->bytes, item->offset);
}

static void append_consumed(struct buffer *file, const struct cursor *cursor, size_t start)
{
    buffer_append(file, cursor->data + start, cursor->at - start);
}

static void skip_ulebs(struct cursor *cursor, uint64_t count)
{
    while (count-- && !cursor->failed)
        cursor_uleb(cursor);
}

void emitter_copy_debug_info(const struct builder_member *method, struct buffer *file)
{
    static const uint8_t operand_counts[DEX_DEBUG_FIRST_SPECIAL] = {0, 1, 1, 3, 4, 1, 1, 0, 0, 1};
    struct cursor cursor = open_item(&method->code);
    uint32_t offset = dex_read_code(&cursor).debug_info_offset;
    cursor_seek(&cursor, offset);
    struct cursor validation = cursor;
    if (!offset || !dex_walk(DEX_DEBUG_INFO, &validation, nullptr, nullptr))
        return;
    buffer_uleb(file, cursor_uleb(&cursor));
    skip_ulebs(&cursor, cursor_uleb(&cursor));
    size_t parameter_count = types_get_count(method->id.type);
    buffer_uleb(file, parameter_count);
    while (parameter_count--)
        buffer_u8(file, 0);
    if (method->checks_receiver)
        buffer_append(file, (uint8_t[]){DEX_DEBUG_ADVANCE_PC, NULL_CHECK_UNITS}, 2);
    uint8_t opcode;
    do {
        size_t start = cursor.at;
        opcode = cursor_u8(&cursor);
        skip_ulebs(&cursor, opcode < DEX_DEBUG_FIRST_SPECIAL ? operand_counts[opcode] : 0);
        if (opcode <= DEX_DEBUG_ADVANCE_LINE || opcode >= DEX_DEBUG_FIRST_SPECIAL)
            append_consumed(file, &cursor, start);
    } while (opcode != DEX_DEBUG_END_SEQUENCE);
}

/* The state of copying one source item. */
struct item_copy {
    const struct dex_emitter *emitter;
    const struct source_item *source;
    size_t applied_count;
    uint32_t address_shift; /* added to every code address, in code units */
};

/* Returns the first relocation that is not yet applied. One must remain. */
static const struct relocation *peek_relocation(const struct item_copy *copy)
{
    return &copy->emitter->builder->relocations
                .items[copy->source->first_relocation + copy->applied_count];
}

/* Consumes a relocation, and returns the index of its symbol in the new file. */
static uint32_t take_index(struct item_copy *copy)
{
    struct symbol symbol = peek_relocation(copy)->symbol;
    copy->applied_count++;
    return id_tables_get_index(&copy->emitter->ids, symbol);
}

static void copy_instructions(struct item_copy *copy, struct span instructions)
{
    size_t start = (size_t)(instructions.data - copy->source->dex->bytes.data);
    uint8_t *output = buffer_extend(copy->emitter->file, instructions.size);
    if (!output)
        return;
    memcpy(output, instructions.data, instructions.size);
    while (copy->applied_count < copy->source->relocation_count) {
        const struct relocation *relocation = peek_relocation(copy);
        if (relocation->offset >= start + instructions.size)
            break;
        uint8_t *operand = output + (relocation->offset - start);
        operand[-2] = relocation->opcode;
        if (relocation->opcode == DEX_OP_CONST_STRING_JUMBO)
            store_u32(operand, take_index(copy));
        else
            store_u16(operand, (uint16_t)take_index(copy));
    }
}

static void copy_handler(struct item_copy *copy, struct cursor *cursor)
{
    struct buffer *file = copy->emitter->file;
    int64_t size = cursor_sleb(cursor);
    buffer_sleb(file, size);
    for (int64_t i = 0; i < llabs(size) && copy->applied_count < copy->source->relocation_count;
         i++) {
        cursor_uleb(cursor);
        buffer_uleb(file, take_index(copy));
        buffer_uleb(file, cursor_uleb(cursor) + copy->address_shift);
    }
    if (size <= 0)
        buffer_uleb(file, cursor_uleb(cursor) + copy->address_shift);
}

/* `cursor` is at the handler list. New type indices can change the size of a handler, so each
 * try_item gets the new offset of its handler. */
static void copy_tries(struct item_copy *copy, struct span tries, struct cursor *cursor)
{
    constexpr size_t HANDLER_OFFSET = 6; /* of handler_off in a try_item */
    struct buffer *file = copy->emitter->file;
    if (file->size % 4)
        buffer_u16(file, 0);
    size_t tries_offset = file->size;
    for (size_t offset = 0; offset < tries.size; offset += DEX_TRY_SIZE) {
        buffer_u32(file, load_u32(tries.data + offset) + copy->address_shift);
        buffer_append(file, tries.data + offset + 4, 4);
    }
    size_t old_list_offset = cursor->at, new_list_offset = file->size;
    uint64_t count = cursor_uleb(cursor);
    buffer_uleb(file, count);
    while (count-- && !file->failed) {
        for (size_t offset = HANDLER_OFFSET; offset < tries.size; offset += DEX_TRY_SIZE)
            if (load_u16(tries.data + offset) == cursor->at - old_list_offset)
                store_u16(file->data + tries_offset + offset,
                          (uint16_t)(file->size - new_list_offset));
        copy_handler(copy, cursor);
    }
}

void emitter_copy_code(const struct dex_emitter *emitter, const struct builder_member *method,
                       uint32_t debug_info_offset)
{
    struct buffer *file = emitter->file;
    bool has_null_check = method->checks_receiver;
    struct item_copy copy = {emitter, &method->code, 0, has_null_check ? NULL_CHECK_UNITS : 0};
    struct cursor cursor = open_item(&method->code);
    struct dex_code code = dex_read_code(&cursor);
    buffer_u16(file, code.registers);
    buffer_u16(file, code.ins);
    buffer_u16(file, (uint16_t)max_size(code.outs, has_null_check));
    buffer_u16(file, (uint16_t)(code.tries.size / DEX_TRY_SIZE));
    buffer_u32(file, debug_info_offset);
    buffer_u32(file, (uint32_t)code.instructions.size / 2 + copy.address_shift);
    if (has_null_check) {
        const uint16_t null_check[NULL_CHECK_UNITS] = {
            1 << 8 | OP_INVOKE_VIRTUAL_RANGE,
            (uint16_t)id_tables_get_index(&emitter->ids, receiver_check_method),
            (uint16_t)(code.registers - code.ins)};
        buffer_append(file, null_check, sizeof null_check);
    }
    copy_instructions(&copy, code.instructions);
    if (code.tries.size)
        copy_tries(&copy, code.tries, &cursor);
}

struct element {
    uint32_t name_index;
    struct buffer value;
};

static int compare_elements(const void *left, const void *right)
{
    return COMPARE_NUMBERS(((const struct element *)left)->name_index,
                           ((const struct element *)right)->name_index);
}

static void copy_value(struct item_copy *copy, struct cursor *cursor, struct buffer *file);

/* Sorts the elements again, because the format orders them by name and names may have changed. */
// NOLINTNEXTLINE(misc-no-recursion): at most DEX_MAX_VALUE_DEPTH levels
static void copy_encoded_annotation(struct item_copy *copy, struct cursor *cursor,
                                    struct buffer *file)
{
    cursor_uleb(cursor);
    buffer_uleb(file, take_index(copy));
    size_t count = (size_t)cursor_uleb(cursor);
    buffer_uleb(file, count);
    AUTO_FREE struct element *elements = calloc(count + 1, sizeof *elements);
    if (!elements) {
        file->failed = true;
        cursor_fail(cursor);
        return;
    }
    for (size_t i = 0; i < count && !cursor->failed; i++) {
        cursor_uleb(cursor);
        elements[i].name_index = take_index(copy);
        copy_value(copy, cursor, &elements[i].value);
    }
    qsort(elements, count, sizeof *elements, compare_elements);
    for (size_t i = 0; i < count; i++) {
        buffer_uleb(file, elements[i].name_index);
        buffer_append(file, elements[i].value.data, elements[i].value.size);
        file->failed |= elements[i].value.failed;
        buffer_free(&elements[i].value);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): at most DEX_MAX_VALUE_DEPTH levels
static void copy_value(struct item_copy *copy, struct cursor *cursor, struct buffer *file)
{
    size_t start = cursor->at;
    struct dex_value value = dex_read_value(cursor);
    if (value.table != DEX_NO_TABLE) {
        buffer_u8(file, (uint8_t)(value.type | VALUE_SIZE_TWO));
        buffer_u16(file, (uint16_t)take_index(copy));
        return;
    }
    uint64_t element_count = value.type == DEX_VALUE_ARRAY ? cursor_uleb(cursor) : 0;
    append_consumed(file, cursor, start);
    while (element_count-- && !cursor->failed)
        copy_value(copy, cursor, file);
    if (value.type == DEX_VALUE_ANNOTATION)
        copy_encoded_annotation(copy, cursor, file);
}

void emitter_copy_annotation(const struct dex_emitter *emitter,
                             const struct source_item *annotation)
{
    struct cursor cursor = open_item(annotation);
    buffer_u8(emitter->file, cursor_u8(&cursor)); /* the visibility */
    copy_encoded_annotation(&(struct item_copy){emitter, .source = annotation}, &cursor,
                            emitter->file);
}

void emitter_copy_field_value(const struct dex_emitter *emitter, const struct builder_member *field)
{
    struct buffer *file = emitter->file;
    static const char letters[] = "BSCIJFD";
    static const uint8_t types[] = {DEX_VALUE_BYTE, DEX_VALUE_SHORT, DEX_VALUE_CHAR,  DEX_VALUE_INT,
                                    DEX_VALUE_LONG, DEX_VALUE_FLOAT, DEX_VALUE_DOUBLE};
    const char *letter = memchr(letters, *field->id.type, sizeof types);
    if (field->value.offset) {
        struct cursor cursor = open_item(&field->value);
        copy_value(&(struct item_copy){emitter, .source = &field->value}, &cursor, file);
    } else if (letter) {
        buffer_u16(file, types[letter - letters]);
    } else {
        buffer_u8(file, *field->id.type == 'Z' ? DEX_VALUE_BOOLEAN : DEX_VALUE_NULL);
    }
}

void emitter_copy_static_values(const struct dex_emitter *emitter, const struct source_item *values)
{
    struct buffer *file = emitter->file;
    struct cursor end = open_item(values), cursor = end;
    dex_walk(DEX_ENCODED_ARRAYS, &end, nullptr, nullptr);
    for (struct item_copy copy = {emitter, .source = values};
         copy.applied_count < values->relocation_count;) {
        size_t start = cursor.at;
        cursor_seek(&cursor, peek_relocation(&copy)->offset);
        append_consumed(file, &cursor, start);
        buffer_u8(file, (uint8_t)(dex_read_value(&cursor).type | VALUE_SIZE_TWO));
        buffer_u16(file, (uint16_t)take_index(&copy));
    }
    append_consumed(file, &end, cursor.at);
}
