/* Detects resource names that do not identify a resource across builds. */
#pragma once

#include "pack/resources/table.h"

/* Sets table->is_obfuscated, and is_collapsed and is_generated of each resource. */
[[nodiscard]] bool resource_table_classify_names(struct resource_table *table, struct error *error);

/* Return the "type/entry" and the "entry" suffix of the resource's name. */
const char *resource_get_typed_name(const struct resource *resource);
const char *resource_get_entry_name(const struct resource *resource);
/* The length of the type in resource_get_typed_name(), with its slash. */
size_t resource_get_type_length(const struct resource *resource);
/* Compares two resources by resource_get_typed_name(), for qsort and bsearch. */
int resource_compare_names(const void *left, const void *right);
/* Fills the empty `sorted` with the resources of `table`, sorted by resource_compare_names. */
[[nodiscard]] bool resource_table_sort_by_name(const struct resource_table *table,
                                               resource_array *sorted, struct error *error);
bool resource_table_has_collapsed_names(const struct resource_table *table);
/* Whether the entry name is one letter, or is short and succeeds that of the preceding resource.
 * `resource` points into table->resources. */
bool resource_is_in_sequence(const struct resource_table *table, const struct resource *resource);
