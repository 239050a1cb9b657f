/* Detects changes that a patch cannot apply. Each check adds a diagnostic for every such change.
 * Unless noted otherwise, it returns false only if it cannot read its input. */
#pragma once

#include "pack/classes/hierarchy.h"
#include "pack/inputs/fix.h"

/* Refuses every manifest difference other than in version and distribution data, because Android
 * keeps reading the installed manifest. */
[[nodiscard]] bool check_manifest(const struct comparison *comparison,
                                  struct diagnostics *diagnostics, struct error *error);
/* Refuses moved ids, and missing files that the table names. Sets comparison->removes_resources. */
[[nodiscard]] bool check_resources(struct comparison *comparison, bool is_loose,
                                   struct diagnostics *diagnostics, struct error *error);
/* The part of check_resources that compares the ids of the two tables. */
[[nodiscard]] bool check_resource_ids(const struct comparison *comparison,
                                      struct diagnostics *diagnostics, struct error *error);
/* Refuses changes to the loader's classes. Sets comparison->needs_code_archive. */
[[nodiscard]] bool check_code(struct comparison *comparison, struct diagnostics *diagnostics,
                              struct error *error);
/* Refuses removed libraries, and libraries that the process could not load. */
[[nodiscard]] bool check_libraries(const struct fix *fix, struct diagnostics *diagnostics,
                                   struct error *error);
/* Refuses unresolved references between the loose dex files and the base. Sets the `name` of each
 * of fix->dexes to the dex file of the base that it will be diffed against. */
[[nodiscard]] bool check_references(struct fix *fix, struct diagnostics *diagnostics,
                                    struct error *error);
/* The part of check_references that applies ART's rules to the references that resolve. */
[[nodiscard]] bool check_linkage(const struct hierarchy *hierarchy, struct diagnostics *diagnostics,
                                 struct error *error);
/* Refuses `bundle_file` if it reverts a change that the bundle at `previous_path` made to `base`.
 */
[[nodiscard]] bool check_previous(const char *previous_path, const struct build *base,
                                  struct span bundle_file, struct diagnostics *diagnostics,
                                  struct error *error);

/* Warns if the base has no loader for some API levels of `request`. Returns true if it has none
 * for any of them. */
bool check_loader_missing(const struct apk *base, const struct pack_request *request,
                          struct diagnostics *diagnostics);
/* Refuses changes that the loader cannot apply: to its own library, and to isolated splits. */
void check_loadable(const struct fix *fix, const struct comparison *comparison,
                    struct diagnostics *diagnostics);

/* Whether the class is loaded before the loader switches to the patch. */
bool is_loader_class(const char *descriptor);
/* Refuses a change to the loader class `old`. `new` is nullptr if the fix removes the class. */
[[nodiscard]] bool check_loader_class(const struct class_entry *old, const struct class_entry *new,
                                      struct diagnostics *diagnostics, struct error *error);
