/* The string, type, proto, field and method id tables of a new dex file. Set `arena`, add all
 * symbols, call id_tables_sort, and only then look up indices. */
#pragma once

#include "pack/instant/symbol.h"

constexpr size_t ID_TABLE_COUNT = DEX_METHOD_IDS + 1;

struct id_tables {
    struct string_arena *arena;
    symbol_array tables[ID_TABLE_COUNT]; /* by enum dex_section */
};

/* Also adds the strings, types and proto that `symbol` refers to. */
void id_tables_add(struct id_tables *ids, struct symbol symbol);
/* Adds each descriptor of a type list, or each parameter of a proto. */
void id_tables_add_types(struct id_tables *ids, const char *types);
/* Also removes duplicates. Fails if a table has more than UINT16_MAX entries. */
[[nodiscard]] bool id_tables_sort(struct id_tables *ids, struct error *error);
/* Returns DEX_NO_INDEX if `symbol` was not added. */
uint32_t id_tables_get_index(const struct id_tables *ids, struct symbol symbol);
void id_tables_free(struct id_tables *ids);

/* Returns a method's proto, or a field's type. */
struct symbol symbol_get_member_type(struct symbol member);
/* Returns the proto's short-form descriptor, as a string symbol. */
struct symbol proto_get_shorty(struct string_arena *arena, const char *proto);
