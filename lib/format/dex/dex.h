/* Reads the header, sections and id tables of an untrusted dex file (versions 035 to 041), without
 * allocating. dex_open checks that the tables lie within the file but not their contents, so every
 * lookup is bounds-checked and returns an empty result for an invalid index. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

constexpr uint32_t DEX_NO_INDEX = UINT32_MAX;
constexpr int DEX_OLDEST_VERSION = 35;
constexpr int DEX_CONTAINER_VERSION = 41;
constexpr int DEX_ENDIAN_TAG = 0x12345678;

constexpr int DEX_CHECKSUM_OFFSET = 8;   /* Adler-32 of all that follows it */
constexpr int DEX_SIGNATURE_OFFSET = 12; /* SHA-1 of all that follows it */
constexpr int DEX_SIGNATURE_SIZE = 20;
constexpr int DEX_FILE_SIZE_OFFSET = 32;
constexpr int DEX_HEADER_SIZE = 0x70;
constexpr int DEX_CONTAINER_HEADER_SIZE = 0x78;
constexpr int DEX_MAP_ENTRY_SIZE = 12;
constexpr int DEX_CLASS_DATA_OFFSET = 24; /* in a class_def_item */

enum dex_section {
    /* Tables, whose items are referred to by index. */
    DEX_STRING_IDS,
    DEX_TYPE_IDS,
    DEX_PROTO_IDS,
    DEX_FIELD_IDS,
    DEX_METHOD_IDS,
    DEX_CALL_SITE_IDS,
    DEX_METHOD_HANDLES,
    DEX_CLASS_DEFS,
    /* Data, whose items are referred to by offset. */
    DEX_STRING_DATA,
    DEX_TYPE_LISTS,
    DEX_CLASS_DATA,
    DEX_CODE,
    DEX_DEBUG_INFO,
    DEX_ENCODED_ARRAYS,
    DEX_DIRECTORIES,
    DEX_ANNOTATION_SET_LISTS,
    DEX_ANNOTATION_SETS,
    DEX_ANNOTATIONS,
    DEX_HIDDEN_API,
    DEX_MAP_LIST,
    DEX_HEADER,
    DEX_SECTION_COUNT,
    DEX_TABLE_COUNT = DEX_STRING_DATA,
    DEX_NO_TABLE = DEX_SECTION_COUNT,
};

struct dex_section_format {
    const char *name; /* as in the specification */
    uint16_t map_type;
    uint8_t alignment;
    uint8_t item_size; /* 0 outside the tables */
};

extern const struct dex_section_format dex_section_formats[DEX_SECTION_COUNT];
/* For each section, a bit mask of the sections that its items can refer to. */
extern const uint32_t dex_section_targets[DEX_SECTION_COUNT];

struct dex_extent {
    uint32_t offset, count; /* both 0 if the section is absent */
};

struct dex {
    struct span bytes; /* the whole file, owned by the caller; offsets are relative to it */
    unsigned version;
    uint32_t header_offset;
    uint32_t next_header; /* of the following dex in a version 041 container, or 0 */
    bool has_unknown_sections;
    struct dex_extent sections[DEX_SECTION_COUNT];
};

bool dex_has_magic(struct span bytes);
/* `header_offset` is 0, or the `next_header` of the previous dex. Does not verify checksums. */
[[nodiscard]] bool dex_open(struct span bytes, uint32_t header_offset, struct dex *dex,
                            struct error *error);

static inline uint32_t dex_get_count(const struct dex *dex, enum dex_section section)
{
    return dex->sections[section].count;
}

/* Returns a cursor at item `index` of `table`, or a failed cursor if `index` is out of range. */
struct cursor dex_get_table_item(const struct dex *dex, enum dex_section table, uint32_t index);

/* Returns MUTF-8. `data` is NUL-terminated (`size` excludes the NUL), or nullptr if invalid. */
struct span dex_get_string(const struct dex *dex, uint32_t index);
/* Returns the descriptor, such as "Ljava/lang/Object;", in the same form. */
struct span dex_get_type(const struct dex *dex, uint32_t index);

struct dex_type_list {
    const uint8_t *entries;
    uint32_t count;
};

/* Returns an empty list if `offset` is 0 or the list exceeds the file. */
struct dex_type_list dex_get_type_list(const struct dex *dex, uint32_t offset);

static inline uint32_t dex_get_type_list_entry(struct dex_type_list list, uint32_t index)
{
    return load_u16(list.entries + 2 * (size_t)index);
}

/* For an invalid `index`, the getters below return DEX_NO_INDEX in index fields and 0 in others. */

struct dex_proto {
    uint32_t shorty, return_type;
    struct dex_type_list parameters;
};

/* A field id or a method id. */
struct dex_member_id {
    uint32_t owner; /* a type */
    uint32_t type;  /* a field's type, or a method's proto */
    uint32_t name;
};

struct dex_class {
    uint32_t type, access_flags, superclass, interfaces_offset, source_file;
    uint32_t directory_offset, data_offset, static_values_offset;
};

struct dex_proto dex_get_proto(const struct dex *dex, uint32_t index);
struct dex_member_id dex_get_field(const struct dex *dex, uint32_t index);
struct dex_member_id dex_get_method(const struct dex *dex, uint32_t index);
struct dex_class dex_get_class(const struct dex *dex, uint32_t index);

static inline enum dex_section dex_get_method_handle_table(uint32_t kind)
{
    return kind <= 3 ? DEX_FIELD_IDS : DEX_METHOD_IDS;
}
