/* Resolves fields and methods as ART does, through superclasses and interfaces, in the base or in
 * the patched app. The platform's classes are unavailable: only the methods of java.lang.Object and
 * the external types and members that the base references are known to exist. */
#pragma once

#include "pack/classes/classes.h"

/* An index into the field ids or the method ids of a file. */
struct member {
    const struct dex *dex;
    enum dex_section table;
    uint32_t index;
};

enum lookup {
    LOOKUP_FOUND,
    LOOKUP_MISSING,
    LOOKUP_UNKNOWN, /* not in the app, but a class outside it may have it */
};

enum side { SIDE_BASE, SIDE_PATCHED };

struct declared_member {
    uint64_t hash; /* of the class and the signature */
    uint32_t flags;
};

struct hierarchy {
    const struct classes *classes;
    ARRAY_OF(struct declared_member) declared; /* sorted by hash */
    /* Sorted hashes of the types and signatures that the base references but does not define. */
    ARRAY_OF(uint64_t) external;
    /* Scratch arrays for a search, with one element for each class. */
    const struct class_entry **queue;
    bool *queued;
};

struct resolution {
    const struct class_entry *class; /* the declaring class, or nullptr if the app has none */
    uint32_t flags;
    bool may_be_in_platform; /* a platform class may declare the member, and take precedence */
};

/* `classes` must be sorted and outlive `hierarchy`. Call hierarchy_close even after a failure. */
[[nodiscard]] bool hierarchy_open(const struct classes *classes, struct hierarchy *hierarchy,
                                  struct error *error);
void hierarchy_close(struct hierarchy *hierarchy);

/* Whether the patched app or the platform has this class, or the element class of this array. */
bool hierarchy_has_type(const struct hierarchy *hierarchy, const char *descriptor);
enum lookup hierarchy_find_member(const struct hierarchy *hierarchy, enum side side,
                                  struct member member);
/* Looks up the name and type of `member` from `class`, whatever class `member` names. */
struct resolution hierarchy_resolve(const struct hierarchy *hierarchy, enum side side,
                                    const struct class_entry *class, struct member member);
const struct class_entry *hierarchy_find_class(const struct hierarchy *hierarchy, enum side side,
                                               const char *descriptor);
/* Puts `class` and its supertypes in the app into hierarchy->queue, where they stay until the next
 * lookup. Returns their count. */
size_t hierarchy_list_supertypes(const struct hierarchy *hierarchy, enum side side,
                                 const struct class_entry *class);
bool hierarchy_is_subtype(const struct hierarchy *hierarchy, enum side side,
                          const struct class_entry *class, const struct class_entry *supertype);
/* Whether the base uses a member of this name and type that none of its classes has. */
bool hierarchy_is_external_member(const struct hierarchy *hierarchy, struct member member);

const char *member_get_owner(struct member member);
/* Formats `member` as com.example.Foo.bar(I)V or com.example.Foo.count:I. Returns `text`. */
const char *member_format_name(struct member member, char text[CLASS_NAME_SIZE]);
