#include "pack/instant/symbol.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

/* Transfers `text`, which is from malloc or is nullptr, to the arena. */
static const char *adopt_string(struct string_arena *arena, char *text)
{
    if (text && array_push(&arena->strings, text))
        return text;
    free(text);
    arena->failed = true;
    return "";
}

const char *arena_format(struct string_arena *arena, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return adopt_string(arena, length < 0 ? nullptr : text);
}

const char *arena_take_buffer(struct string_arena *arena, struct buffer *text)
{
    buffer_u8(text, 0);
    const char *string =
        adopt_string(arena, text->failed ? nullptr : strdup((const char *)text->data));
    buffer_free(text);
    return string;
}

void string_arena_free(struct string_arena *arena)
{
    FOR_EACH (string, &arena->strings)
        free(*string);
    array_free(&arena->strings);
}

static const char *join_types(struct string_arena *arena, const struct dex *dex,
                              struct dex_type_list list)
{
    struct buffer text = {};
    for (uint32_t i = 0; i < list.count; i++)
        buffer_printf(&text, "%s", dex_get_type_text(dex, dex_get_type_list_entry(list, i)));
    return arena_take_buffer(arena, &text);
}

struct symbol symbol_from_type(const char *type)
{
    return (struct symbol){DEX_TYPE_IDS, "", "", type};
}

struct symbol symbol_from_string(const char *text)
{
    return (struct symbol){DEX_STRING_IDS, "", text, ""};
}

static struct dex_member_id read_member_id(const struct dex *dex, enum dex_section table,
                                           uint32_t index)
{
    return table == DEX_FIELD_IDS ? dex_get_field(dex, index) : dex_get_method(dex, index);
}

struct symbol symbol_read(struct string_arena *arena, const struct dex *dex, enum dex_section table,
                          uint32_t index)
{
    if (table == DEX_STRING_IDS)
        return symbol_from_string(dex_get_string_text(dex, index));
    if (table == DEX_TYPE_IDS)
        return symbol_from_type(dex_get_type_text(dex, index));
    struct dex_member_id id = read_member_id(dex, table, index);
    struct symbol symbol = {table, dex_get_type_text(dex, id.owner),
                            dex_get_string_text(dex, id.name), nullptr};
    if (table == DEX_FIELD_IDS) {
        symbol.type = dex_get_type_text(dex, id.type);
    } else {
        struct dex_proto proto = dex_get_proto(dex, id.type);
        symbol.type = arena_format(arena, "(%s)%s", join_types(arena, dex, proto.parameters),
                                   dex_get_type_text(dex, proto.return_type));
    }
    return symbol;
}

bool symbol_equal(struct symbol a, struct symbol b)
{
    return a.table == b.table && text_equal(a.name, b.name) && text_equal(a.owner, b.owner) &&
           text_equal(a.type, b.type);
}

/* Compares by UTF-16 code units. MUTF-8 bytes have that order, except for C0 80, which encodes
 * U+0000. The character `end` sorts before all others. */
static int compare_mutf8(const char *a, const char *b, char end)
{
    for (; *a && *a == *b; a++)
        b++;
    int left = *a == end ? -2 : *a == '\xC0' ? -1 : (uint8_t)*a;
    int right = *b == end ? -2 : *b == '\xC0' ? -1 : (uint8_t)*b;
    return left - right;
}

int symbol_compare(const void *a, const void *b)
{
    const struct symbol *left = a, *right = b;
    int order = COMPARE_NUMBERS(left->table, right->table);
    if (!order)
        order = compare_mutf8(left->owner, right->owner, 0);
    if (!order)
        order = compare_mutf8(left->name, right->name, 0);
    if (!order)
        order =
            compare_mutf8(proto_get_return_type(left->type), proto_get_return_type(right->type), 0);
    /* No descriptor is a prefix of another, so type lists sort as their text does. */
    return order ? order : compare_mutf8(left->type, right->type, *left->type == '(' ? ')' : 0);
}

void symbols_sort_unique(symbol_array *symbols)
{
    array_sort(symbols, symbol_compare);
    size_t count = 0;
    FOR_EACH (symbol, symbols)
        if (!count || !symbol_equal(symbols->items[count - 1], *symbol))
            symbols->items[count++] = *symbol;
    symbols->count = count;
}

const char *symbol_format(struct string_arena *arena, struct symbol symbol)
{
    const char *owner = types_format(arena, symbol.owner);
    if (symbol.table == DEX_FIELD_IDS)
        return arena_format(arena, "%s.%s", owner, symbol.name);
    return arena_format(arena, "%s.%s(%s)", owner, symbol.name, types_format(arena, symbol.type));
}

size_t type_get_length(const char *types)
{
    size_t length = strspn(types, "[");
    if (types[length] == 'L')
        length += strcspn(types + length, ";");
    return length + (types[length] && types[length] != ')');
}

const char *types_copy_first(struct string_arena *arena, const char *types)
{
    return arena_format(arena, "%.*s", (int)type_get_length(types), types);
}

size_t types_get_count(const char *types)
{
    size_t count = 0;
    for (types += *types == '('; type_get_length(types); types += type_get_length(types))
        count++;
    return count;
}

const char *types_format(struct string_arena *arena, const char *types)
{
    static const char letters[] = "VZBSCIJFD";
    static const char *const primitives[] = {"void", "boolean", "byte",  "short", "char",
                                             "int",  "long",    "float", "double"};
    struct buffer text = {};
    for (types += *types == '('; type_get_length(types); types += type_get_length(types)) {
        size_t dimensions = strspn(types, "[");
        const char *letter = memchr(letters, types[dimensions], COUNT_OF(primitives));
        char name[CLASS_NAME_SIZE];
        buffer_printf(&text, "%s%s", text.size ? "," : "",
                      letter ? primitives[letter - letters]
                             : descriptor_format_name(types + dimensions, name));
        while (dimensions--)
            buffer_printf(&text, "[]");
    }
    return arena_take_buffer(arena, &text);
}

const char *types_rename(struct string_arena *arena, const char *types,
                         const char *(*rename_class)(void *context, const char *type),
                         void *context)
{
    struct buffer text = {};
    for (size_t length; *types; types += length) {
        length = *types == 'L' ? type_get_length(types) : 1;
        const char *part = arena_format(arena, "%.*s", (int)length, types);
        buffer_printf(&text, "%s", *part == 'L' ? rename_class(context, part) : part);
    }
    return arena_take_buffer(arena, &text);
}

const char *type_from_java_name(struct string_arena *arena, const char *name)
{
    const char *type = arena_format(arena, "L%s;", name);
    for (char *dot = (char *)type; (dot = strchr(dot, '.'));)
        *dot = '/';
    return type;
}

const char *proto_get_return_type(const char *proto)
{
    const char *end = strchr(proto, ')');
    return end ? end + 1 : "";
}

const char *types_join_interfaces(struct string_arena *arena, const struct class_entry *class)
{
    const struct dex *dex = &class->file->dex;
    return join_types(arena, dex,
                      dex_get_type_list(dex, class_get_definition(class).interfaces_offset));
}

struct declaration declaration_read(struct string_arena *arena, const struct class_entry *class,
                                    const struct dex_members *current)
{
    struct symbol id =
        symbol_read(arena, &class->file->dex, member_list_get_table(current->list), current->index);
    return (struct declaration){class, id, current->access_flags, current->code_offset};
}

struct declaration declaration_find(struct string_arena *arena, const struct class_entry *class,
                                    enum dex_section table, const char *name, const char *type)
{
    const struct dex *dex = &class->file->dex;
    for (struct dex_members members = class_get_members(class); dex_next_member(&members);) {
        if (member_list_get_table(members.list) != table ||
            !text_equal(dex_get_string_text(dex, read_member_id(dex, table, members.index).name),
                        name))
            continue;
        struct declaration found = declaration_read(arena, class, &members);
        if (!type || text_equal(found.id.type, type))
            return found;
    }
    return (struct declaration){};
}
