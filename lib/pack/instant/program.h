/* The classes of the base and of the fix, and name resolution across the two. The fix uses source
 * names, and the base uses the names that R8's mapping assigns to them. */
#pragma once

#include "pack/classes/hierarchy.h"
#include "pack/diagnostics.h"
#include "pack/instant/mapping.h"

/* A class of the fix that has annotated methods. Throughout the fix, its name refers to `target`,
 * the class that those methods patch. */
struct replacement_class {
    const struct class_entry *class;
    const char *target; /* a descriptor, with the source name */
};

struct annotated_method {
    struct declaration method;
    const char *target_name; /* the source name of the method to replace */
};

struct program {
    struct string_arena arena;
    struct classes base, fix;
    struct hierarchy hierarchy; /* of the base */
    struct mapping mapping;
    ARRAY_OF(struct replacement_class) replacement_classes;
    ARRAY_OF(struct annotated_method) annotated_methods;
    struct diagnostics *diagnostics;
};

/* Reads the base, the dex file or .apatch at `fix_path` with its annotations, and the mapping,
 * whose path may be nullptr. Call program_close even after a failure. */
[[nodiscard]] bool program_open(const struct build *base, const char *fix_path,
                                const char *mapping_path, struct diagnostics *diagnostics,
                                struct program *program, struct error *error);
/* The part of program_open that reads the base and the mapping, and checks that they match. */
[[nodiscard]] bool program_open_base(const struct build *base, const char *mapping_path,
                                     struct program *program, struct error *error);
void program_close(struct program *program);

/* A class of the base, a new class of the fix or, if `class` is nullptr, a platform class. */
struct resolved_class {
    const char *type;
    const struct class_entry *class;
};

constexpr size_t MAX_ANCESTORS = 256;

/* A class, its superclasses in order, and then their interfaces. */
struct ancestry {
    struct resolved_class items[MAX_ANCESTORS];
    size_t count;
};

static inline bool is_new_class(struct resolved_class resolved)
{
    return resolved.class && resolved.class->file->is_fix;
}

/* Returns nullptr if `type` is not a replacement class. */
const struct replacement_class *program_find_replacement_class(const struct program *program,
                                                               const char *type);
/* Returns `types` with each replacement class replaced by its target. */
const char *program_substitute_targets(struct program *program, const char *types);
/* Returns the source descriptor of a class of the base. `context` is the program. */
const char *program_get_source_type(void *context, const char *type);
/* Resolves a descriptor that occurs in the fix. */
struct resolved_class program_resolve_fix_class(struct program *program, const char *type);
/* Resolves a descriptor that occurs in the base. */
struct resolved_class program_resolve_base_class(const struct program *program, const char *type);
struct ancestry program_get_ancestry(struct program *program, struct resolved_class class);
bool ancestry_contains(const struct ancestry *ancestry, const char *type);

/* Only the members of java.lang.Object are known, so this is true for any other platform class. */
bool platform_may_declare(const char *class, struct symbol member);

struct resolved_member {
    enum lookup result;
    struct declaration declaration; /* set for LOOKUP_FOUND */
    const char *name;               /* in the base's names */
};

/* Resolves a member in `owner` and its supertypes, as the runtime would. `original` is the
 * reference as it occurs in the fix or, if `from_base`, in the base. `new_type` is its type in the
 * base's names. */
struct resolved_member program_resolve_member(struct program *program, struct resolved_class owner,
                                              struct symbol original, const char *new_type,
                                              bool from_base);
/* Formats a member of the base for a message, with the source names of its classes. */
const char *program_format_member(struct program *program, struct symbol member);
