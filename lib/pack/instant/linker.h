/* Links the fix's annotated methods against the base, into the classes of a new dex file.
 *
 * Each patched class gets a helper class in its package. Each annotated method becomes a static
 * method of that helper, its substitute. So does each method that a substitute calls and that is
 * not accessible from the helper: a new method of the replacement class, or a private instance
 * method of the base. New classes that this code refers to are imported under new names. */
#pragma once

#include "pack/instant/dex_builder.h"
#include "pack/instant/program.h"

struct replacement {
    struct declaration target;
    struct symbol substitute;
};

struct class_source {
    const struct class_entry *class; /* a helper's patched class, or the imported class */
    bool extends_super;              /* the helper must have the superclass of the patched class */
};

struct linker {
    struct program *program;
    uint64_t patch_number;
    struct dex_builder builder;
    /* Parallel to the builder's classes and members, until dex_builder_write reorders those. */
    ARRAY_OF(struct class_source) class_sources;
    declaration_array member_sources;
    ARRAY_OF(struct replacement) replacements;
    declaration_array opened_members; /* private; the loader must make them package-private */
};

/* Adds refusals to the program's diagnostics. Call linker_free even after a failure. */
[[nodiscard]] bool linker_link_fix(struct program *program, uint64_t patch_number,
                                   struct linker *linker, struct error *error);
void linker_free(struct linker *linker);

/* Appends the base's methods into which ART may have inlined a replaced method, directly or through
 * other small methods, in breadth-first order. Adds a refusal if there are too many. */
[[nodiscard]] bool linker_find_callers(const struct linker *linker, declaration_array *callers,
                                       struct error *error);
/* Adds a refusal for each static initializer that would run early and may depend on when it runs,
 * and for each opened member that would change its class's serialized form. */
void linker_check_side_effects(const struct linker *linker);

/* ---- Shared by linker.c and references.c ---- */

/* The class and method that contain a reference. */
struct site {
    struct linker *linker;
    struct program *program;
    size_t class_index;        /* in the builder */
    struct declaration source; /* outside methods, only `class` is set */
};

/* Adds a new class of the fix to the builder, if absent, in the package of `referrer_type`. Returns
 * its new descriptor. */
const char *linker_import_class(struct linker *linker, const struct class_entry *class,
                                const char *referrer_type);
/* Adds a static copy of `method` to the helper of `patched_class`, if absent, and returns it.
 * `type` is the method's proto in the base's names. A replaced method gives its substitute. */
struct symbol linker_move_to_helper(struct linker *linker, const struct class_entry *patched_class,
                                    struct declaration method, const char *type);

/* Returns `types` in the base's names, and imports the new classes that it refers to. */
const char *site_link_types(const struct site *site, const char *types);
/* Adds the relocations of code or of static values. Returns false if `item` is malformed. */
[[nodiscard]] bool site_link_item(const struct site *site, enum dex_section section,
                                  struct source_item *item);
