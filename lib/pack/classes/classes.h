/* Indexes the classes on a class path by descriptor. Initialize with {}, add the dex files in class
 * path order, and call classes_sort before any lookup. Call classes_free even after a failure. */
#pragma once

#include "base/array.h"
#include "format/dex/item.h"
#include "pack/inputs/build.h"

struct class_file {
    struct class_file *next;
    struct dex dex;
    const char *name;
    bool is_fix;
    size_t position; /* on the class path */
    struct buffer storage;
};

struct class_entry {
    const char *descriptor;
    const struct class_file *file;
    uint32_t index; /* of its class_def */
};

struct classes {
    struct class_file *files; /* linked list, in reverse class path order */
    size_t file_count;
    ARRAY_OF(struct class_entry) entries; /* sorted by descriptor, then by position */
};

/* Takes ownership of `contents` and resets it. A dex container adds one file for each dex in it. */
[[nodiscard]] bool classes_add(struct classes *classes, const char *name, struct buffer *contents,
                               bool is_fix, struct error *error);
/* Like classes_add, for a fix's file that no zip CRC covers: also verifies the dex checksum. */
[[nodiscard]] bool classes_add_loose(struct classes *classes, const char *path,
                                     struct buffer *contents, struct error *error);
/* Calls classes_add_loose with a copy of `bytes`. */
[[nodiscard]] bool classes_add_copy(struct classes *classes, const char *path, struct span bytes,
                                    struct error *error);
/* Adds a dex file of the base. `base_path` is for error messages. */
[[nodiscard]] bool classes_add_entry(struct classes *classes, const char *base_path,
                                     const struct zip *zip, const struct zip_entry *entry,
                                     struct error *error);
/* Adds the dex files that ART loads from one APK of the base. */
[[nodiscard]] bool classes_add_apk(struct classes *classes, const char *base_path,
                                   const struct apk *apk, struct error *error);
/* Adds the dex files of every APK in `base`, and calls classes_sort. */
[[nodiscard]] bool classes_add_build(struct classes *classes, const struct build *base,
                                     struct error *error);
void classes_sort(struct classes *classes);
void classes_free(struct classes *classes);

size_t classes_get_count(const struct classes *classes);
const struct class_entry *classes_get_entry(const struct classes *classes, size_t index);
/* Returns the first definition of `descriptor` on the class path, or nullptr. */
const struct class_entry *classes_find(const struct classes *classes, const char *descriptor);
/* Like classes_find, but ignores the files of the fix. */
const struct class_entry *classes_find_in_base(const struct classes *classes,
                                               const char *descriptor);

/* Converts Lcom/example/Foo; to com.example.Foo. Returns `name`. */
const char *descriptor_format_name(const char *descriptor, char name[CLASS_NAME_SIZE]);
/* These return "" if `dex` has no string or type at `index`. */
const char *dex_get_string_text(const struct dex *dex, uint32_t index);
const char *dex_get_type_text(const struct dex *dex, uint32_t index);

/* Returns the length of `descriptor` through its last '/', or through the 'L' if it has none. */
size_t descriptor_get_package_length(const char *descriptor);
bool descriptor_has_same_package(const char *a, const char *b);

struct dex_class class_get_definition(const struct class_entry *class);
const char *class_get_superclass(const struct class_entry *class);
struct dex_members class_get_members(const struct class_entry *class);
/* Returns the superclass for index 0, then the interfaces, then nullptr. */
const char *class_get_supertype(const struct class_entry *class, uint32_t index);
/* Reports in `error` that the data of `class` is malformed. Returns false. */
bool class_fail_malformed(const struct class_entry *class, struct error *error);
