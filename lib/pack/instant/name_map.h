/* Maps source names to the base's, for a program whose fix replaces whole classes. */
#pragma once

#include "pack/instant/dex_builder.h"
#include "pack/instant/program.h"

/* Returns the descriptor in the base of a class that R8 listed and did not remove, or nullptr. */
const char *name_map_find_class(struct program *program, const char *type);
/* Returns `types` in the base's names. */
const char *name_map_rename_types(struct program *program, const char *types);
/* Returns the name in the base of a field or method, which may be inherited or an override. Returns
 * nullptr if the fix does not declare it, and R8 changed its type or reused its name. */
const char *name_map_rename_member(struct program *program, struct symbol member);
/* Adds the classes of `file`, a dex file of the fix, to `builder` with all names translated. */
[[nodiscard]] bool name_map_rename_classes(struct dex_builder *builder, struct program *program,
                                           const struct class_file *file, struct error *error);
