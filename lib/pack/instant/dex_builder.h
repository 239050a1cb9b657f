/* Builds a dex file from classes whose code, constants and annotations are copied from other dex
 * files and relocated. The result keeps line numbers, and omits parameter and variable names.
 * Start from {}, append to the arrays, and call dex_builder_write. */
#pragma once

#include "pack/instant/symbol.h"

/* Assigns a symbol to one index in a copied item. */
struct relocation {
    size_t offset;  /* of the index in the source file */
    uint8_t opcode; /* the new opcode, if the index is an instruction's operand */
    struct symbol symbol;
};

/* An item to copy, which must have passed dex_walk. Its range of dex_builder.relocations has one
 * element for each index in the item, in file order. */
struct source_item {
    const struct dex *dex;
    uint32_t offset; /* 0 if there is no item */
    size_t first_relocation, relocation_count;
};

struct builder_class {
    const char *type, *super, *source_file;
    const char *interfaces; /* a type list */
    uint32_t flags;
    struct source_item static_values;
};

struct builder_member {
    struct symbol id; /* must be first: members are sorted with symbol_compare */
    uint32_t flags;
    struct source_item code;
    struct source_item value; /* of a static field, if its class has no `static_values` */
    /* For an instance method made static: prepend a null check of the first parameter. */
    bool checks_receiver;
};

/* In the order of an annotations_directory_item. */
enum annotated_kind {
    ANNOTATED_CLASS,
    ANNOTATED_FIELD,
    ANNOTATED_METHOD,
    ANNOTATED_PARAMETER,
    ANNOTATED_KIND_COUNT
};

struct builder_annotation {
    enum annotated_kind kind;
    struct symbol target; /* `owner` is the class, for every kind */
    uint32_t parameter_index, parameter_count;
    const char *type;
    struct source_item item;
};

struct dex_builder {
    ARRAY_OF(struct builder_class) classes;
    ARRAY_OF(struct builder_member) members;
    ARRAY_OF(struct builder_annotation) annotations;
    ARRAY_OF(struct relocation) relocations;
};

/* Writes the dex to `file`, which must be empty. Reorders the builder's arrays: each class follows
 * its supertypes, and members and annotations are sorted. */
[[nodiscard]] bool dex_builder_write(struct dex_builder *builder, struct string_arena *arena,
                                     struct buffer *file, struct error *error);
void dex_builder_free(struct dex_builder *builder);
