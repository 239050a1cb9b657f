/* Symbols: the strings, types, protos, fields and methods that a dex file refers to by index, in a
 * text form that is independent of any file.
 *
 * In this directory a `type` is a descriptor, such as "I" or "Lcom/example/Cart;". `types` is a
 * type list (concatenated descriptors) or a proto, such as "(IJ)V". Returned strings point into a
 * dex file or into the arena that the function was given. */
#pragma once

#include "base/array.h"
#include "format/dex/access.h"
#include "format/dex/item.h"
#include "pack/classes/classes.h"

#define OBJECT_TYPE "Ljava/lang/Object;"
#define CONSTRUCTOR "<init>"
#define INITIALIZER "<clinit>"

/* Owns strings until string_arena_free. A failed allocation returns "" and sets `failed`. */
struct string_arena {
    ARRAY_OF(char *) strings;
    bool failed;
};

const char *arena_format(struct string_arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
/* Returns the contents of `text` as a string, and frees `text`. */
const char *arena_take_buffer(struct string_arena *arena, struct buffer *text);
void string_arena_free(struct string_arena *arena);

/* A string has only `name`; a type or a proto has only `type`. Unused fields are "". */
struct symbol {
    enum dex_section table;
    const char *owner, *name, *type;
};
typedef ARRAY_OF(struct symbol) symbol_array;

/* `table` is that of strings, types, fields or methods. */
struct symbol symbol_read(struct string_arena *arena, const struct dex *dex, enum dex_section table,
                          uint32_t index);
struct symbol symbol_from_type(const char *type);
struct symbol symbol_from_string(const char *text);
bool symbol_equal(struct symbol a, struct symbol b);
/* For qsort: by table, and then in the order that the dex format requires of that table. */
int symbol_compare(const void *a, const void *b);
/* Sorts by symbol_compare and removes duplicates. */
void symbols_sort_unique(symbol_array *symbols);
/* Formats a field or method in Java's notation: com.example.Cart.add(int,java.lang.String). */
const char *symbol_format(struct string_arena *arena, struct symbol symbol);

/* Returns the length of the first descriptor; 0 at the end of a list or of a proto's parameters. */
size_t type_get_length(const char *types);

const char *types_copy_first(struct string_arena *arena, const char *types);
/* Returns the number of descriptors in a type list, or of parameters in a proto. */
size_t types_get_count(const char *types);
/* Formats in Java's notation: "int[]" for "[I", and "int,long" for "IJ" or "(IJ)V". */
const char *types_format(struct string_arena *arena, const char *types);
/* Returns `types` with each class descriptor replaced by the result of `rename_class`. */
const char *types_rename(struct string_arena *arena, const char *types,
                         const char *(*rename_class)(void *context, const char *type),
                         void *context);
/* Returns "Lcom/example/Cart;" for "com.example.Cart". */
const char *type_from_java_name(struct string_arena *arena, const char *name);
/* Returns "" if `proto` is not a proto. */
const char *proto_get_return_type(const char *proto);
/* Returns the interfaces of `class` as a type list. */
const char *types_join_interfaces(struct string_arena *arena, const struct class_entry *class);

/* A field or method, as its class defines it. */
struct declaration {
    const struct class_entry *class; /* nullptr if a lookup found nothing */
    struct symbol id;
    uint32_t flags, code_offset;
};
typedef ARRAY_OF(struct declaration) declaration_array;

static inline enum dex_section member_list_get_table(enum dex_member_list list)
{
    return list < DEX_DIRECT_METHODS ? DEX_FIELD_IDS : DEX_METHOD_IDS;
}

/* Returns the member of `class` that the iterator `current` is at. */
struct declaration declaration_read(struct string_arena *arena, const struct class_entry *class,
                                    const struct dex_members *current);
/* Searches only `class` itself, not its supertypes. A null `type` matches any type. */
struct declaration declaration_find(struct string_arena *arena, const struct class_entry *class,
                                    enum dex_section table, const char *name, const char *type);
