/* Compares a class in one dex file with a class in another. */
#pragma once

#include "pack/classes/classes.h"

/* Sets `same` to whether `a` and `b` have the same members, code and initial values. Ignores the
 * numbering of ids, the file layout, debug information and annotations. */
[[nodiscard]] bool class_compare(const struct class_entry *a, const struct class_entry *b,
                                 bool *same, struct error *error);
/* Hashes the data item of `class` at `offset`, which may be 0, under the same equivalence. */
[[nodiscard]] bool class_hash_item(const struct class_entry *class, enum dex_section section,
                                   uint32_t offset, uint64_t *hash, struct error *error);
