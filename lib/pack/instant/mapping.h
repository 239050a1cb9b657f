/* Parses R8's mapping.txt, which maps the original names in an app's source to the minified names
 * in its build. The mapping {} renames nothing. */
#pragma once

#include "pack/instant/symbol.h"

struct mapping {
    struct buffer text; /* the file, split in place into the strings of the other fields */
    ARRAY_OF(struct mapped_class) by_original,
        by_minified;                        /* the same classes, sorted by either name */
    ARRAY_OF(struct mapped_member) members; /* in file order */
    const char *id;                         /* pg_map_id, or nullptr */
};

/* Takes ownership of `text`, and resets it to {}. Call mapping_free even after a failure. */
[[nodiscard]] bool mapping_parse(struct buffer *text, struct mapping *mapping, struct error *error);
void mapping_free(struct mapping *mapping);

/* Returns the minified descriptor of the class `original`, or nullptr if it is not listed. */
const char *mapping_get_minified_class(const struct mapping *mapping, struct string_arena *arena,
                                       const char *original);
/* Returns the original descriptor of the minified class `type`, or `type` if it is not listed. */
const char *mapping_get_original_class(const struct mapping *mapping, struct string_arena *arena,
                                       const char *type);

/* Returns the minified name of a member whose minified type is `new_type`. Returns nullptr if R8
 * gave the member another type, or gave its name to another member. */
const char *mapping_get_member_name(const struct mapping *mapping, struct string_arena *arena,
                                    struct symbol original, const char *new_type);
/* Returns the Java name of a method into which R8 inlined `original`, or nullptr. */
const char *mapping_find_inliner(const struct mapping *mapping, struct string_arena *arena,
                                 struct symbol original);
/* Returns the minified name of an annotation's element. */
const char *mapping_rename_element(const struct mapping *mapping, const char *annotation_type,
                                   const char *name);

/* The names are original ones, in Java's notation. */
typedef void (*inlining_visitor)(void *context, const char *owner, const char *name,
                                 const char *caller_class);
/* Calls `visit` for each line that puts a method's code into a class other than its owner. */
void mapping_visit_inlinings(const struct mapping *mapping, inlining_visitor visit, void *context);
