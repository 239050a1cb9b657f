#include "synthetic_items.h"

#include "format/dex/instruction.h"
#include "format/dex/item.h"
#include "unit.h"

uint64_t synthetic_hash_values(uint64_t seed, uint64_t a, uint64_t b)
{
    seed = next_random(&seed) + a;
    seed = next_random(&seed) + b;
    return next_random(&seed);
}

bool synthetic_is_changed(struct build build, uint64_t a, uint64_t b)
{
    return synthetic_hash_values(build.seed + 1 + build.revision, a, b) % 1000 <
           build.changes_per_mille;
}

static uint32_t get_random_below(struct generator *generator, uint32_t limit)
{
    return (uint32_t)(next_random(&generator->random) % limit);
}

static void write_random_bytes(struct generator *generator, size_t size)
{
    while (size--)
        buffer_u8(&generator->synthetic->bytes, (uint8_t)get_random_below(generator, 256));
}

/* An altered item has more or fewer parts at the end of its first list. */
static uint32_t choose_list_size(struct generator *generator, enum dex_section section,
                                 uint32_t limit)
{
    uint32_t size = get_random_below(generator, limit);
    return synthetic_is_changed(generator->build, section, generator->key) ? (size + 1) % limit
                                                                           : size;
}

/* Returns the index or offset of the first item whose key is at least the current key + `distance`.
 */
static uint32_t find_nearby_item(const struct generator *generator, enum dex_section target,
                                 uint32_t distance)
{
    uint32_t low = 0;
    for (uint32_t high = generator->count - 1; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (generator->keys[middle] < generator->key + distance)
            low = middle + 1;
        else
            high = middle;
    }
    return target < DEX_TABLE_COUNT ? low : generator->offsets[target][low];
}

static void record_reference(struct generator *generator, enum dex_section target,
                             enum dex_form form, uint32_t value, size_t offset)
{
    struct dex_reference reference = {target, form, value, offset,
                                      generator->synthetic->bytes.size - offset};
    buffer_append(&generator->synthetic->references, &reference, sizeof reference);
}

static void write_reference(struct generator *generator, enum dex_section target,
                            enum dex_form form, uint32_t value)
{
    struct buffer *out = &generator->synthetic->bytes;
    size_t offset = out->size;
    if (form == DEX_FORM_U16)
        buffer_u16(out, (uint16_t)value);
    else if (form == DEX_FORM_U32)
        buffer_u32(out, value);
    else
        buffer_uleb(out, (uint32_t)(value + (form == DEX_FORM_ULEB_P1)));
    record_reference(generator, target, form, value, offset);
}

static void write_own_reference(struct generator *generator, enum dex_section target,
                                enum dex_form form)
{
    write_reference(generator, target, form, find_nearby_item(generator, target, 0));
}

static void write_nearby_reference(struct generator *generator, enum dex_section target,
                                   enum dex_form form)
{
    write_reference(generator, target, form,
                    find_nearby_item(generator, target, get_random_below(generator, 4)));
}

static void write_optional_reference(struct generator *generator, enum dex_section target,
                                     enum dex_form form)
{
    uint32_t null_value = target < DEX_TABLE_COUNT ? DEX_NO_INDEX : 0;
    write_reference(generator, target, form,
                    get_random_below(generator, 8) ? find_nearby_item(generator, target, 0)
                                                   : null_value);
}

static void write_letters(struct buffer *text, uint32_t number, size_t count)
{
    uint8_t *letters = buffer_extend(text, count);
    for (; count--; number /= 26)
        letters[count] = (uint8_t)('a' + number % 26);
}

static void write_string(struct generator *generator, uint32_t position)
{
    bool minified = generator->build.features & FEATURE_MINIFIED;
    struct buffer text = {};
    buffer_printf(&text, "Lp/");
    write_letters(&text, minified ? position : generator->key, minified ? 3 : 4);
    uint32_t accents = minified ? 0 : choose_list_size(generator, DEX_STRING_DATA, 3);
    for (uint32_t words =
             minified ? 0 : 1 + get_random_below(generator, 2) * get_random_below(generator, 30);
         words--;)
        write_letters(&text, get_random_below(generator, UINT32_MAX), 6);
    for (uint32_t i = 0; i < accents; i++)
        buffer_printf(&text, "\xC3\xA9");
    buffer_printf(&text, ";");
    buffer_uleb(&generator->synthetic->bytes, text.size - accents);
    buffer_append(&generator->synthetic->bytes, text.data, text.size + 1);
    buffer_free(&text);
}

static void write_scalar_value(struct generator *generator)
{
    static const uint8_t indexes[][2] = {
        {0x15, DEX_PROTO_IDS}, {0x16, DEX_METHOD_HANDLES}, {0x17, DEX_STRING_IDS},
        {0x18, DEX_TYPE_IDS},  {0x19, DEX_FIELD_IDS},      {0x1A, DEX_METHOD_IDS},
        {0x1B, DEX_FIELD_IDS},
    };
    static const uint8_t numbers[] = {0x00, 0x22, 0x23, 0x64, 0xE6, 0x30, 0xF1, 0x1E, 0x3F};
    struct buffer *out = &generator->synthetic->bytes;
    if (get_random_below(generator, 2)) {
        uint8_t first = numbers[get_random_below(generator, sizeof numbers)];
        buffer_u8(out, first);
        write_random_bytes(generator, (first & 0x1F) < DEX_VALUE_NULL ? (first >> 5) + 1U : 0);
        return;
    }
    const uint8_t *kind = indexes[get_random_below(generator, COUNT_OF(indexes))];
    uint32_t index = find_nearby_item(generator, kind[1], get_random_below(generator, 4));
    size_t offset = out->size;
    buffer_u8(out, (uint8_t)(kind[0] | (index > 0xFF) << 5));
    buffer_append(out, &index, index > 0xFF ? 2 : 1);
    record_reference(generator, kind[1], DEX_FORM_VALUE, index, offset);
}

static void write_values(struct generator *generator, enum dex_section section)
{
    struct buffer *out = &generator->synthetic->bytes;
    uint32_t count = choose_list_size(generator, section, 5);
    buffer_uleb(out, count);
    while (count--) {
        if (section == DEX_ANNOTATIONS)
            write_nearby_reference(generator, DEX_STRING_IDS, DEX_FORM_ULEB);
        if (!get_random_below(generator, 4)) {
            buffer_append(out, (const uint8_t[]){DEX_VALUE_ARRAY, 2, DEX_VALUE_ANNOTATION}, 3);
            write_nearby_reference(generator, DEX_TYPE_IDS, DEX_FORM_ULEB);
            buffer_u8(out, 1);
            write_nearby_reference(generator, DEX_STRING_IDS, DEX_FORM_ULEB);
            write_scalar_value(generator);
        }
        write_scalar_value(generator);
    }
}

static void write_debug_info(struct generator *generator)
{
    struct buffer *out = &generator->synthetic->bytes;
    buffer_uleb(out, get_random_below(generator, 500) +
                         3U * synthetic_is_changed(generator->build, DEX_HEADER, generator->key));
    buffer_u8(out, 1);
    write_optional_reference(generator, DEX_STRING_IDS, DEX_FORM_ULEB_P1);
    for (uint32_t count = choose_list_size(generator, DEX_DEBUG_INFO, 12); count--;) {
        uint8_t opcode = (uint8_t)(1 + get_random_below(generator, 16));
        buffer_u8(out, opcode);
        if (opcode <= 6)
            buffer_uleb(out, get_random_below(generator, 200));
        if (opcode == 3 || opcode == 4) {
            write_nearby_reference(generator, DEX_STRING_IDS, DEX_FORM_ULEB_P1);
            write_optional_reference(generator, DEX_TYPE_IDS, DEX_FORM_ULEB_P1);
        }
        if (opcode == 4 || opcode == 9)
            write_nearby_reference(generator, DEX_STRING_IDS, DEX_FORM_ULEB_P1);
    }
    buffer_u8(out, 0);
}

static void write_instruction(struct generator *generator, uint8_t register_shift)
{
    struct buffer *out = &generator->synthetic->bytes;
    uint8_t first = (uint8_t)get_random_below(generator, 256);
    struct dex_opcode opcode = dex_opcodes[first];
    size_t end = out->size + 2 * (size_t)opcode.units;
    buffer_u8(out, first);
    buffer_u8(out, first ? (uint8_t)(get_random_below(generator, 8) + register_shift) : 0);
    if (opcode.table != DEX_NO_TABLE)
        write_nearby_reference(generator, opcode.table,
                               first == DEX_OP_CONST_STRING_JUMBO ? DEX_FORM_U32 : DEX_FORM_U16);
    if (opcode.units == 4) {
        write_random_bytes(generator, 2);
        write_nearby_reference(generator, DEX_PROTO_IDS, DEX_FORM_U16);
    }
    write_random_bytes(generator, end - out->size);
}

static void write_payloads(struct generator *generator)
{
    static const struct {
        uint16_t start[4];
        size_t data_size;
    } payloads[] = {{{0x100, 2, 7, 0}, 8}, {{0x200, 1, 7, 0}, 4}, {{0x300, 1, 3, 0}, 4}};
    for (uint32_t i = get_random_below(generator, 12); i < COUNT_OF(payloads); i++) {
        buffer_append(&generator->synthetic->bytes, payloads[i].start, sizeof payloads[i].start);
        write_random_bytes(generator, payloads[i].data_size);
    }
}

static void write_code(struct generator *generator)
{
    struct buffer *out = &generator->synthetic->bytes;
    uint8_t shift = synthetic_is_changed(generator->build, DEX_MAP_LIST, generator->key);
    uint16_t tries = get_random_below(generator, 4) ? 0 : 2;
    buffer_append(out, (const uint16_t[]){(uint16_t)(8 + shift), 1, 5, tries}, 8);
    write_optional_reference(generator, DEX_DEBUG_INFO, DEX_FORM_U32);
    buffer_u32(out, 0);
    size_t start = out->size;
    for (uint32_t count = 1 + choose_list_size(generator, DEX_CODE, 40); count--;)
        write_instruction(generator, shift);
    write_payloads(generator);
    store_u32(out->data + start - 4, (uint32_t)(out->size - start) / 2);
    if (!tries)
        return;

    if (out->size % 4)
        buffer_u16(out, 0);
    write_random_bytes(generator, tries * (size_t)DEX_TRY_SIZE);
    buffer_u8(out, 3);
    for (int size = -1; size <= 1; size++) {
        buffer_sleb(out, size);
        if (size)
            write_nearby_reference(generator, DEX_TYPE_IDS, DEX_FORM_ULEB);
        for (int addresses = size < 0 ? 2 : 1; addresses--;)
            buffer_uleb(out, get_random_below(generator, 300));
    }
}

static void write_class_data(struct generator *generator)
{
    struct buffer *out = &generator->synthetic->bytes;
    const uint8_t counts[] = {(uint8_t)choose_list_size(generator, DEX_CLASS_DATA, 3), 2, 1, 2};
    buffer_append(out, counts, sizeof counts);
    for (size_t list = 0; list < sizeof counts; list++) {
        enum dex_section table = list < 2 ? DEX_FIELD_IDS : DEX_METHOD_IDS;
        for (uint32_t i = 0, previous_index = 0; i < counts[list]; i++) {
            uint32_t index = find_nearby_item(generator, table, i);
            size_t offset = out->size;
            buffer_uleb(out, index - previous_index);
            record_reference(generator, table, i ? DEX_FORM_ULEB_DIFF : DEX_FORM_ULEB, index,
                             offset);
            previous_index = index;
            buffer_uleb(out, 1U << get_random_below(generator, 17));
            if (table == DEX_METHOD_IDS)
                write_reference(generator, DEX_CODE, DEX_FORM_ULEB,
                                i ? 0 : find_nearby_item(generator, DEX_CODE, 0));
        }
    }
}

static void write_directory(struct generator *generator)
{
    const uint32_t counts[] = {choose_list_size(generator, DEX_DIRECTORIES, 3), 1, 1};
    write_optional_reference(generator, DEX_ANNOTATION_SETS, DEX_FORM_U32);
    buffer_append(&generator->synthetic->bytes, counts, sizeof counts);
    for (size_t list = 0; list < COUNT_OF(counts); list++) {
        for (uint32_t i = 0; i < counts[list]; i++) {
            write_nearby_reference(generator, list ? DEX_METHOD_IDS : DEX_FIELD_IDS, DEX_FORM_U32);
            write_own_reference(generator,
                                list == 2 ? DEX_ANNOTATION_SET_LISTS : DEX_ANNOTATION_SETS,
                                DEX_FORM_U32);
        }
    }
}

static void write_list(struct generator *generator, enum dex_section section,
                       enum dex_section target)
{
    uint32_t count = choose_list_size(generator, section, 6);
    buffer_u32(&generator->synthetic->bytes, count);
    while (count--)
        write_nearby_reference(generator, target,
                               target == DEX_TYPE_IDS ? DEX_FORM_U16 : DEX_FORM_U32);
}

static void write_class(struct generator *generator)
{
    write_own_reference(generator, DEX_TYPE_IDS, DEX_FORM_U32);
    buffer_u32(&generator->synthetic->bytes, choose_list_size(generator, DEX_CLASS_DEFS, 32));
    write_optional_reference(generator, DEX_TYPE_IDS, DEX_FORM_U32);
    write_optional_reference(generator, DEX_TYPE_LISTS, DEX_FORM_U32);
    write_optional_reference(generator, DEX_STRING_IDS, DEX_FORM_U32);
    write_own_reference(generator, DEX_DIRECTORIES, DEX_FORM_U32);
    write_own_reference(generator, DEX_CLASS_DATA, DEX_FORM_U32);
    write_optional_reference(generator, DEX_ENCODED_ARRAYS, DEX_FORM_U32);
}

static void write_id(struct generator *generator, enum dex_section table)
{
    struct buffer *out = &generator->synthetic->bytes;
    if (table == DEX_STRING_IDS || table == DEX_CALL_SITE_IDS) {
        write_own_reference(generator,
                            table == DEX_STRING_IDS ? DEX_STRING_DATA : DEX_ENCODED_ARRAYS,
                            DEX_FORM_U32);
    } else if (table == DEX_TYPE_IDS) {
        write_own_reference(generator, DEX_STRING_IDS, DEX_FORM_U32);
    } else if (table == DEX_PROTO_IDS) {
        write_nearby_reference(generator, DEX_STRING_IDS, DEX_FORM_U32);
        write_own_reference(generator, DEX_TYPE_IDS, DEX_FORM_U32);
        write_optional_reference(generator, DEX_TYPE_LISTS, DEX_FORM_U32);
    } else if (table == DEX_METHOD_HANDLES) {
        uint32_t kind = choose_list_size(generator, table, 9);
        buffer_u32(out, kind);
        write_own_reference(generator, kind < 4 ? DEX_FIELD_IDS : DEX_METHOD_IDS, DEX_FORM_U16);
        buffer_u16(out, 0);
    } else {
        write_own_reference(generator, DEX_TYPE_IDS, DEX_FORM_U16);
        write_nearby_reference(generator, table == DEX_FIELD_IDS ? DEX_TYPE_IDS : DEX_PROTO_IDS,
                               DEX_FORM_U16);
        write_nearby_reference(generator, DEX_STRING_IDS, DEX_FORM_U32);
    }
}

void synthetic_write_item(struct generator *generator, enum dex_section section, uint32_t position)
{
    generator->key = generator->keys[position];
    generator->random = synthetic_hash_values(generator->build.seed, section, generator->key);
    switch (section) {
    case DEX_CLASS_DEFS:
        write_class(generator);
        break;
    case DEX_STRING_DATA:
        write_string(generator, position);
        break;
    case DEX_TYPE_LISTS:
        write_list(generator, section, DEX_TYPE_IDS);
        break;
    case DEX_CLASS_DATA:
        write_class_data(generator);
        break;
    case DEX_CODE:
        write_code(generator);
        break;
    case DEX_DEBUG_INFO:
        write_debug_info(generator);
        break;
    case DEX_ENCODED_ARRAYS:
        write_values(generator, section);
        break;
    case DEX_DIRECTORIES:
        write_directory(generator);
        break;
    case DEX_ANNOTATION_SET_LISTS:
        write_list(generator, section, DEX_ANNOTATION_SETS);
        break;
    case DEX_ANNOTATION_SETS:
        write_list(generator, section, DEX_ANNOTATIONS);
        break;
    case DEX_ANNOTATIONS:
        buffer_u8(&generator->synthetic->bytes, 1);
        write_own_reference(generator, DEX_TYPE_IDS, DEX_FORM_ULEB);
        write_values(generator, section);
        break;
    default:
        write_id(generator, section);
    }
}
