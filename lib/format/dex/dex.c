#include "format/dex/dex.h"

const struct dex_section_format dex_section_formats[DEX_SECTION_COUNT] = {
    [DEX_STRING_IDS] = {"string_id_item", 0x0001, 4, 4},
    [DEX_TYPE_IDS] = {"type_id_item", 0x0002, 4, 4},
    [DEX_PROTO_IDS] = {"proto_id_item", 0x0003, 4, 12},
    [DEX_FIELD_IDS] = {"field_id_item", 0x0004, 4, 8},
    [DEX_METHOD_IDS] = {"method_id_item", 0x0005, 4, 8},
    [DEX_CALL_SITE_IDS] = {"call_site_id_item", 0x0007, 4, 4},
    [DEX_METHOD_HANDLES] = {"method_handle_item", 0x0008, 4, 8},
    [DEX_CLASS_DEFS] = {"class_def_item", 0x0006, 4, 32},
    [DEX_STRING_DATA] = {"string_data_item", 0x2002, 1, 0},
    [DEX_TYPE_LISTS] = {"type_list", 0x1001, 4, 0},
    [DEX_CLASS_DATA] = {"class_data_item", 0x2000, 1, 0},
    [DEX_CODE] = {"code_item", 0x2001, 4, 0},
    [DEX_DEBUG_INFO] = {"debug_info_item", 0x2003, 1, 0},
    [DEX_ENCODED_ARRAYS] = {"encoded_array_item", 0x2005, 1, 0},
    [DEX_DIRECTORIES] = {"annotations_directory_item", 0x2006, 4, 0},
    [DEX_ANNOTATION_SET_LISTS] = {"annotation_set_ref_list", 0x1002, 4, 0},
    [DEX_ANNOTATION_SETS] = {"annotation_set_item", 0x1003, 4, 0},
    [DEX_ANNOTATIONS] = {"annotation_item", 0x2004, 1, 0},
    [DEX_HIDDEN_API] = {"hiddenapi_class_data_item", 0xF000, 4, 0},
    [DEX_MAP_LIST] = {"map_list", 0x1000, 4, 0},
    [DEX_HEADER] = {"header_item", 0x0000, 4, 0},
};

#define TO(section) (1U << DEX_##section)
#define TO_NAMES (TO(STRING_IDS) | TO(TYPE_IDS))
#define TO_CONSTANTS                                                                               \
    (TO_NAMES | TO(PROTO_IDS) | TO(FIELD_IDS) | TO(METHOD_IDS) | TO(METHOD_HANDLES))

const uint32_t dex_section_targets[DEX_SECTION_COUNT] = {
    [DEX_STRING_IDS] = TO(STRING_DATA),
    [DEX_TYPE_IDS] = TO(STRING_IDS),
    [DEX_PROTO_IDS] = TO_NAMES | TO(TYPE_LISTS),
    [DEX_FIELD_IDS] = TO_NAMES,
    [DEX_METHOD_IDS] = TO_NAMES | TO(PROTO_IDS),
    [DEX_CALL_SITE_IDS] = TO(ENCODED_ARRAYS),
    [DEX_METHOD_HANDLES] = TO(FIELD_IDS) | TO(METHOD_IDS),
    [DEX_CLASS_DEFS] =
        TO_NAMES | TO(TYPE_LISTS) | TO(DIRECTORIES) | TO(CLASS_DATA) | TO(ENCODED_ARRAYS),
    [DEX_TYPE_LISTS] = TO(TYPE_IDS),
    [DEX_CLASS_DATA] = TO(FIELD_IDS) | TO(METHOD_IDS) | TO(CODE),
    [DEX_CODE] = TO_CONSTANTS | TO(CALL_SITE_IDS) | TO(DEBUG_INFO),
    [DEX_DEBUG_INFO] = TO_NAMES,
    [DEX_ENCODED_ARRAYS] = TO_CONSTANTS,
    [DEX_DIRECTORIES] =
        TO(FIELD_IDS) | TO(METHOD_IDS) | TO(ANNOTATION_SETS) | TO(ANNOTATION_SET_LISTS),
    [DEX_ANNOTATION_SET_LISTS] = TO(ANNOTATION_SETS),
    [DEX_ANNOTATION_SETS] = TO(ANNOTATIONS),
    [DEX_ANNOTATIONS] = TO_CONSTANTS,
};

bool dex_has_magic(struct span bytes)
{
    return span_starts_with(bytes, SPAN_OF("dex\n"));
}

/* Returns the version, or 0 unless `magic` is "dex\n", three digits and a NUL. */
static unsigned parse_version(struct span magic)
{
    if (!dex_has_magic(magic) || magic.data[7])
        return 0;
    unsigned version = 0;
    for (size_t i = 4; i < 7; i++) {
        if (magic.data[i] < '0' || magic.data[i] > '9')
            return 0;
        version = 10 * version + (unsigned)(magic.data[i] - '0');
    }
    return version;
}

static bool read_map(struct dex *dex, uint32_t offset, struct error *error)
{
    struct cursor cursor = cursor_at(dex->bytes, offset);
    uint32_t count = cursor_u32(&cursor);
    if (cursor.failed || !offset || count > cursor_left(&cursor) / DEX_MAP_ENTRY_SIZE)
        return FAIL(error, ERROR_MALFORMED, "the dex file's map lies outside it");

    while (count--) {
        uint16_t type = (uint16_t)cursor_u32(&cursor);
        struct dex_extent extent = {.count = cursor_u32(&cursor)};
        extent.offset = cursor_u32(&cursor);

        size_t section = 0;
        while (section < DEX_SECTION_COUNT && dex_section_formats[section].map_type != type)
            section++;
        if (section == DEX_SECTION_COUNT)
            dex->has_unknown_sections = true;
        else if (dex->sections[section].count)
            return FAIL(error, ERROR_MALFORMED, "the dex file's map lists %s twice",
                        dex_section_formats[section].name);
        else if (extent.count)
            dex->sections[section] = extent;
    }
    dex->sections[DEX_MAP_LIST] = (struct dex_extent){offset, 1};
    return true;
}

/* ART finds these tables through the header, so the header overrides the map. */
static void read_header_tables(struct dex *dex, struct cursor *cursor)
{
    static const enum dex_section tables[] = {DEX_STRING_IDS, DEX_TYPE_IDS,   DEX_PROTO_IDS,
                                              DEX_FIELD_IDS,  DEX_METHOD_IDS, DEX_CLASS_DEFS};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        uint32_t count = cursor_u32(cursor);
        uint32_t offset = cursor_u32(cursor);
        dex->sections[tables[i]] = (struct dex_extent){count ? offset : 0, count};
    }
}

static bool check_extents(const struct dex *dex, struct error *error)
{
    for (size_t section = 0; section < DEX_SECTION_COUNT; section++) {
        const struct dex_section_format *format = &dex_section_formats[section];
        struct dex_extent extent = dex->sections[section];
        uint64_t min_section_size = (uint64_t)extent.count * max_size(format->item_size, 1);
        if (extent.offset + min_section_size > dex->bytes.size)
            return FAIL(error, ERROR_MALFORMED, "the dex file's %s section lies outside it",
                        format->name);
    }
    return true;
}

bool dex_open(struct span bytes, uint32_t header_offset, struct dex *dex, struct error *error)
{
    struct cursor cursor = cursor_at(bytes, header_offset);
    *dex = (struct dex){
        .bytes = bytes,
        .version = parse_version(cursor_take(&cursor, 8)),
        .header_offset = header_offset,
    };
    if (!dex->version)
        return FAIL(error, ERROR_MALFORMED, "not a dex file");
    if (dex->version < DEX_OLDEST_VERSION || dex->version > DEX_CONTAINER_VERSION)
        return FAIL(error, ERROR_UNSUPPORTED, "dex version %03u is not one of 035 to 041",
                    dex->version);
    if ((uint64_t)bytes.size >> 32)
        return FAIL(error, ERROR_LIMIT, "a dex file cannot be 4 GiB or more");

    bool is_container = dex->version == DEX_CONTAINER_VERSION;
    uint32_t header_size = is_container ? DEX_CONTAINER_HEADER_SIZE : DEX_HEADER_SIZE;
    cursor_skip(&cursor, 4 + DEX_SIGNATURE_SIZE);
    uint32_t file_size = cursor_u32(&cursor);
    uint64_t end = (uint64_t)header_offset + file_size;
    if (file_size < header_size || end > bytes.size)
        return FAIL(error, ERROR_MALFORMED, "the dex file is cut short");
    if (is_container && end < bytes.size)
        dex->next_header = (uint32_t)end;

    cursor_skip(&cursor, 4);
    if (cursor_u32(&cursor) != DEX_ENDIAN_TAG)
        return FAIL(error, ERROR_UNSUPPORTED, "the dex file is not little-endian");
    cursor_skip(&cursor, 8);
    if (!read_map(dex, cursor_u32(&cursor), error))
        return false;
    read_header_tables(dex, &cursor);
    dex->sections[DEX_HEADER] = (struct dex_extent){header_offset, 1};
    return check_extents(dex, error);
}

struct cursor dex_get_table_item(const struct dex *dex, enum dex_section table, uint32_t index)
{
    struct dex_extent extent = dex->sections[table];
    uint64_t offset = extent.offset + (uint64_t)index * dex_section_formats[table].item_size;
    return cursor_at(dex->bytes, index < extent.count ? offset : UINT64_MAX);
}

struct span dex_get_string(const struct dex *dex, uint32_t index)
{
    struct cursor cursor = dex_get_table_item(dex, DEX_STRING_IDS, index);
    cursor_seek(&cursor, cursor_u32(&cursor));
    cursor_uleb(&cursor);
    struct span rest = cursor_take(&cursor, cursor_left(&cursor));
    const uint8_t *end = rest.size ? memchr(rest.data, 0, rest.size) : nullptr;
    return end ? (struct span){rest.data, (size_t)(end - rest.data)} : (struct span){};
}

struct span dex_get_type(const struct dex *dex, uint32_t index)
{
    struct cursor cursor = dex_get_table_item(dex, DEX_TYPE_IDS, index);
    return dex_get_string(dex, cursor.failed ? DEX_NO_INDEX : cursor_u32(&cursor));
}

struct dex_type_list dex_get_type_list(const struct dex *dex, uint32_t offset)
{
    if (!offset)
        return (struct dex_type_list){};
    struct cursor cursor = cursor_at(dex->bytes, offset);
    struct span entries = cursor_take(&cursor, 2 * (uint64_t)cursor_u32(&cursor));
    return (struct dex_type_list){entries.data, (uint32_t)(entries.size / 2)};
}

struct dex_proto dex_get_proto(const struct dex *dex, uint32_t index)
{
    struct cursor cursor = dex_get_table_item(dex, DEX_PROTO_IDS, index);
    struct dex_proto proto = {.shorty = DEX_NO_INDEX, .return_type = DEX_NO_INDEX};
    if (!cursor.failed) {
        proto.shorty = cursor_u32(&cursor);
        proto.return_type = cursor_u32(&cursor);
        proto.parameters = dex_get_type_list(dex, cursor_u32(&cursor));
    }
    return proto;
}

static struct dex_member_id read_member_id(struct cursor cursor)
{
    struct dex_member_id id = {DEX_NO_INDEX, DEX_NO_INDEX, DEX_NO_INDEX};
    if (!cursor.failed) {
        id.owner = cursor_u16(&cursor);
        id.type = cursor_u16(&cursor);
        id.name = cursor_u32(&cursor);
    }
    return id;
}

struct dex_member_id dex_get_field(const struct dex *dex, uint32_t index)
{
    return read_member_id(dex_get_table_item(dex, DEX_FIELD_IDS, index));
}

struct dex_member_id dex_get_method(const struct dex *dex, uint32_t index)
{
    return read_member_id(dex_get_table_item(dex, DEX_METHOD_IDS, index));
}

struct dex_class dex_get_class(const struct dex *dex, uint32_t index)
{
    struct cursor cursor = dex_get_table_item(dex, DEX_CLASS_DEFS, index);
    struct dex_class class = {
        .type = DEX_NO_INDEX, .superclass = DEX_NO_INDEX, .source_file = DEX_NO_INDEX};
    if (!cursor.failed) {
        class.type = cursor_u32(&cursor);
        class.access_flags = cursor_u32(&cursor);
        class.superclass = cursor_u32(&cursor);
        class.interfaces_offset = cursor_u32(&cursor);
        class.source_file = cursor_u32(&cursor);
        class.directory_offset = cursor_u32(&cursor);
        class.data_offset = cursor_u32(&cursor);
        class.static_values_offset = cursor_u32(&cursor);
    }
    return class;
}
