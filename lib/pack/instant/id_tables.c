#include "pack/instant/id_tables.h"

struct symbol symbol_get_member_type(struct symbol member)
{
    struct symbol type = symbol_from_type(member.type);
    if (member.table == DEX_METHOD_IDS)
        type.table = DEX_PROTO_IDS;
    return type;
}

static uint8_t get_shorty_letter(const char *type)
{
    return *type == '[' ? 'L' : (uint8_t)*type;
}

struct symbol proto_get_shorty(struct string_arena *arena, const char *proto)
{
    struct buffer shorty = {};
    buffer_u8(&shorty, get_shorty_letter(proto_get_return_type(proto)));
    for (proto += *proto == '('; type_get_length(proto); proto += type_get_length(proto))
        buffer_u8(&shorty, get_shorty_letter(proto));
    return symbol_from_string(arena_take_buffer(arena, &shorty));
}

void id_tables_add_types(struct id_tables *ids, const char *types)
{
    for (types += *types == '('; type_get_length(types); types += type_get_length(types)) {
        struct symbol type = symbol_from_type(types_copy_first(ids->arena, types));
        array_push(&ids->tables[DEX_TYPE_IDS], type);
        array_push(&ids->tables[DEX_STRING_IDS], symbol_from_string(type.type));
    }
}

void id_tables_add(struct id_tables *ids, struct symbol symbol)
{
    if (symbol.table != DEX_TYPE_IDS) {
        array_push(&ids->tables[symbol.table], symbol);
        array_push(&ids->tables[DEX_STRING_IDS], symbol_from_string(symbol.name));
    }
    id_tables_add_types(ids, symbol.owner);
    id_tables_add_types(ids, symbol.type);
    if (symbol.table == DEX_METHOD_IDS) {
        array_push(&ids->tables[DEX_PROTO_IDS], symbol_get_member_type(symbol));
        array_push(&ids->tables[DEX_STRING_IDS], proto_get_shorty(ids->arena, symbol.type));
        id_tables_add_types(ids, proto_get_return_type(symbol.type));
    }
}

bool id_tables_sort(struct id_tables *ids, struct error *error)
{
    for (size_t table = 0; table < ID_TABLE_COUNT; table++) {
        symbol_array *symbols = &ids->tables[table];
        if (!array_check(symbols, error))
            return false;
        symbols_sort_unique(symbols);
        if (symbols->count > UINT16_MAX)
            return FAIL(error, ERROR_LIMIT, "the fix needs more than %d %s", UINT16_MAX,
                        dex_section_formats[table].name);
    }
    return true;
}

void id_tables_free(struct id_tables *ids)
{
    for (size_t table = 0; table < ID_TABLE_COUNT; table++)
        array_free(&ids->tables[table]);
}

uint32_t id_tables_get_index(const struct id_tables *ids, struct symbol symbol)
{
    const symbol_array *table = &ids->tables[symbol.table];
    const struct symbol *found = array_find(table, &symbol, symbol_compare);
    return found ? (uint32_t)(found - table->items) : DEX_NO_INDEX;
}
