/* Parses a resources.arsc, which is untrusted input, into the name of each id and its value in
 * each configuration. Supports sparse types, 16-bit offsets and compact entries. */
#pragma once

#include "base/array.h"
#include "format/apk/res_format.h"
#include "format/zip/zip.h"

/* The name that `aapt2 optimize --collapse-resource-names` gives every resource. */
#define COLLAPSED_NAME "0_resource_name_obfuscated"

constexpr size_t RESOURCE_NAME_SIZE = 1024;
constexpr size_t MAX_RESOURCE_STRING_SIZE = 32 << 10; /* UTF-8 pools allow 0x7FFF bytes */
constexpr uint16_t RESOURCE_PACKAGE_CHUNK = 0x0200;
constexpr uint16_t RESOURCE_TYPE_CHUNK = 0x0201;

struct resource {
    uint32_t id;
    const char *name; /* package:type/name */
    /* Set by resource_table_classify_names. */
    bool is_collapsed; /* other resources of the type have the same name */
    bool is_generated; /* the name may have been assigned in id order */
};

typedef ARRAY_OF(struct resource) resource_array;

struct resource_value {
    uint32_t id;
    struct span config;    /* without the size field and trailing zeros, which vary with aapt2 */
    uint32_t file;         /* index in table->strings of a possible file name, or UINT32_MAX */
    uint32_t key, package; /* indices into the key pool and table->packages */
    struct span entry;     /* from its ResTable_entry to the end of the chunk */
};

struct resource_package {
    uint32_t id, type_id_offset;
    char name[3 * 128 + 1]; /* 128 UTF-16 units as UTF-8 */
    struct string_pool types, keys;
};

struct resource_table {
    resource_array resources;               /* sorted by id */
    ARRAY_OF(struct resource_value) values; /* sorted by id, then by config */
    ARRAY_OF(struct resource_package) packages;
    struct string_pool strings;
    struct buffer bytes, names;
    bool is_obfuscated; /* the names follow the sequence a, b, c, ... */
};

/* A `zip` without a table gives an empty one. Call resource_table_close even after a failure. */
[[nodiscard]] bool resource_table_open(const struct zip *zip, struct resource_table *table,
                                       struct error *error);
void resource_table_close(struct resource_table *table);
/* Points each resource at its name in table->names, which holds them in the same order. */
void resource_table_link_names(struct resource_table *table);

/* These return nullptr if `id` is not defined. */
struct resource *resource_table_find(const struct resource_table *table, uint32_t id);
const char *resource_table_get_name(const struct resource_table *table, uint32_t id);
/* Returns the value with the id and the configuration of `key`, or nullptr. */
const struct resource_value *resource_table_find_value(const struct resource_table *table,
                                                       const struct resource_value *key);
/* Copies the APK entry name that `value` may refer to. Returns false if it cannot be a file. */
bool resource_table_get_file_name(const struct resource_table *table,
                                  const struct resource_value *value,
                                  char name[RESOURCE_NAME_SIZE]);

/* A Res_value. */
struct typed_value {
    uint8_t type;
    uint32_t data;
};

/* A ResTable_entry: a simple value, or a bag of items, such as a style or an array. */
struct resource_entry {
    uint32_t key; /* index into the package's key pool */
    bool is_bag;
    struct typed_value value; /* for a bag, a reference to its parent */
    uint32_t remaining_item_count;
    struct cursor cursor; /* at the next item; failed if the entry is truncated */
};

struct resource_entry resource_entry_parse(struct span bytes);
/* Reads the next item of a bag, whose `key` is an attribute or an array index. Returns false after
 * the last item. Truncated fields read as 0, and fail entry->cursor. */
bool resource_entry_read_item(struct resource_entry *entry, uint32_t *key,
                              struct typed_value *value);
