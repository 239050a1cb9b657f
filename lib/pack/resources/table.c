#include "pack/resources/table.h"

#include "base/text.h"
#include "format/apk/apk.h"
#include "pack/resources/names.h"

constexpr uint16_t TABLE_CHUNK = 0x0002;
constexpr uint8_t TYPE_IS_SPARSE = 0x01;
constexpr uint8_t TYPE_HAS_SHORT_OFFSETS = 0x02;
constexpr uint16_t ENTRY_IS_COMPLEX = 0x0001;
constexpr uint16_t ENTRY_IS_COMPACT = 0x0008;
constexpr uint32_t NO_ENTRY = UINT32_MAX;
constexpr size_t ENTRY_HEADER_SIZE = 8;
constexpr size_t PACKAGE_NAME_FIELD_SIZE = 256;
constexpr size_t MAX_IDS_IN_TYPE = 0x10000;
constexpr size_t MAX_VALUE_COUNT = 16 << 20;
constexpr size_t MAX_NAMES_SIZE = 64 << 20;
constexpr size_t MAX_RESOURCE_TABLE_SIZE = 256 << 20;

static bool get_type_name(const struct resource_package *package, uint32_t id,
                          char name[RESOURCE_NAME_SIZE])
{
    uint32_t index = (id >> 16 & 0xFF) - 1 - package->type_id_offset;
    return string_pool_get(&package->types, index, name, RESOURCE_NAME_SIZE);
}

/* Returns the next entry's offset, or NO_ENTRY. Sets `index` only for a sparse type. */
static uint32_t read_next_offset(struct cursor *offsets, uint8_t flags, uint32_t *index)
{
    if (flags & TYPE_IS_SPARSE) {
        *index = cursor_u16(offsets);
        return cursor_u16(offsets) * 4U;
    }
    if (!(flags & TYPE_HAS_SHORT_OFFSETS))
        return cursor_u32(offsets);
    uint16_t offset = cursor_u16(offsets);
    return offset == UINT16_MAX ? NO_ENTRY : offset * 4U;
}

static struct typed_value read_typed_value(struct cursor *cursor)
{
    cursor_skip(cursor, 3);
    uint8_t type = cursor_u8(cursor);
    return (struct typed_value){type, cursor_u32(cursor)};
}

struct resource_entry resource_entry_parse(struct span bytes)
{
    struct resource_entry entry = {.cursor = cursor_at(bytes, 0)};
    uint16_t size_or_key = cursor_u16(&entry.cursor), flags = cursor_u16(&entry.cursor);
    if (flags & ENTRY_IS_COMPACT) {
        entry.key = size_or_key;
        entry.value = (struct typed_value){(uint8_t)(flags >> 8), cursor_u32(&entry.cursor)};
        return entry;
    }
    entry.key = cursor_u32(&entry.cursor);
    entry.is_bag = flags & ENTRY_IS_COMPLEX;
    if (entry.is_bag) {
        entry.value = (struct typed_value){RES_VALUE_REFERENCE, cursor_u32(&entry.cursor)};
        entry.remaining_item_count = cursor_u32(&entry.cursor);
    }
    cursor_seek(&entry.cursor, size_or_key);
    if (!entry.is_bag)
        entry.value = read_typed_value(&entry.cursor);
    return entry;
}

bool resource_entry_read_item(struct resource_entry *entry, uint32_t *key,
                              struct typed_value *value)
{
    if (!entry->remaining_item_count || entry->cursor.failed)
        return false;
    entry->remaining_item_count--;
    *key = cursor_u32(&entry->cursor);
    *value = read_typed_value(&entry->cursor);
    return true;
}

static struct span read_config(struct cursor *header)
{
    struct span config = cursor_take(header, (uint64_t)cursor_u32(header) - 4);
    while (config.size && !config.data[config.size - 1])
        config.size--;
    return config;
}

static bool read_type(struct resource_table *table, const struct resource_package *package,
                      struct res_chunk chunk)
{
    uint32_t first_id = package->id << 24 | (uint32_t)cursor_u8(&chunk.header) << 16;
    uint8_t flags = cursor_u8(&chunk.header);
    cursor_skip(&chunk.header, 2);
    uint32_t count = cursor_u32(&chunk.header);
    uint64_t entries_offset = cursor_u32(&chunk.header);
    struct span config = read_config(&chunk.header);
    char type[RESOURCE_NAME_SIZE];
    if (chunk.header.failed || count > MAX_IDS_IN_TYPE || !get_type_name(package, first_id, type))
        return false;
    bool may_be_file = !text_equal(type, "string");

    for (uint32_t i = 0; i < count; i++) {
        uint32_t index = i;
        uint32_t offset = read_next_offset(&chunk.body, flags, &index);
        if (offset == NO_ENTRY)
            continue;
        struct cursor cursor = cursor_at(chunk.bytes, entries_offset + offset);
        struct span bytes = cursor_take(&cursor, cursor_left(&cursor));
        struct resource_entry entry = resource_entry_parse(bytes);
        /* A bag's items are bounds-checked when they are read. */
        bool is_truncated = entry.is_bag ? bytes.size < ENTRY_HEADER_SIZE : entry.cursor.failed;
        if (chunk.body.failed || is_truncated || table->values.count == MAX_VALUE_COUNT)
            return false;
        bool is_file = may_be_file && entry.value.type == RES_VALUE_STRING;
        struct resource_value value = {
            .id = first_id | index,
            .config = config,
            .file = is_file ? entry.value.data : UINT32_MAX,
            .key = entry.key,
            .package = (uint32_t)table->packages.count,
            .entry = bytes,
        };
        array_push(&table->values, value);
    }
    return true;
}

static bool open_pool_at(struct span package, uint32_t offset, struct string_pool *pool)
{
    struct cursor cursor = cursor_at(package, offset);
    struct res_chunk chunk;
    return res_chunk_next(&cursor, &chunk) && string_pool_open(chunk, pool);
}

static bool read_package(struct resource_table *table, struct res_chunk chunk)
{
    struct resource_package package = {.id = cursor_u32(&chunk.header)};
    res_convert_utf16(cursor_take(&chunk.header, PACKAGE_NAME_FIELD_SIZE), package.name,
                      sizeof package.name);
    uint32_t types_offset = cursor_u32(&chunk.header);
    cursor_skip(&chunk.header, 4);
    uint32_t keys_offset = cursor_u32(&chunk.header);
    cursor_skip(&chunk.header, 4);
    if (chunk.header.failed || !open_pool_at(chunk.bytes, types_offset, &package.types) ||
        !open_pool_at(chunk.bytes, keys_offset, &package.keys))
        return false;
    package.type_id_offset = cursor_u32(&chunk.header); /* old tables lack it */

    for (struct res_chunk inner; res_chunk_next(&chunk.body, &inner);)
        if (inner.type == RESOURCE_TYPE_CHUNK && !read_type(table, &package, inner))
            return false;
    array_push(&table->packages, package);
    return !chunk.body.failed;
}

static bool read_chunks(struct resource_table *table)
{
    struct cursor file = cursor_at(buffer_span(&table->bytes), 0);
    struct res_chunk outer;
    if (!res_chunk_next(&file, &outer) || outer.type != TABLE_CHUNK)
        return false;
    for (struct res_chunk chunk; res_chunk_next(&outer.body, &chunk);)
        if ((chunk.type == RES_STRING_POOL && !string_pool_open(chunk, &table->strings)) ||
            (chunk.type == RESOURCE_PACKAGE_CHUNK && !read_package(table, chunk)))
            return false;
    return !outer.body.failed;
}

static int compare_values(const void *left, const void *right)
{
    const struct resource_value *a = left, *b = right;
    if (a->id != b->id)
        return COMPARE_NUMBERS(a->id, b->id);
    if (a->config.size != b->config.size)
        return COMPARE_NUMBERS(a->config.size, b->config.size);
    return memcmp(a->config.data, b->config.data, a->config.size);
}

void resource_table_link_names(struct resource_table *table)
{
    const char *name = (const char *)table->names.data;
    if (table->names.failed)
        return;
    FOR_EACH (resource, &table->resources) {
        resource->name = name;
        name += strlen(name) + 1;
    }
}

static bool list_resources(struct resource_table *table)
{
    FOR_EACH (value, &table->values) {
        if (value != table->values.items && value[-1].id == value->id)
            continue;
        const struct resource_package *package = &table->packages.items[value->package];
        char type[RESOURCE_NAME_SIZE], key[RESOURCE_NAME_SIZE];
        if (!get_type_name(package, value->id, type) ||
            !string_pool_get(&package->keys, value->key, key, sizeof key) ||
            table->names.size > MAX_NAMES_SIZE)
            return false;
        buffer_printf(&table->names, "%s:%s/%s%c", package->name, type, key, 0);
        array_push(&table->resources, (struct resource){.id = value->id});
    }
    /* Appending may reallocate table->names, so the pointers are set afterwards. */
    resource_table_link_names(table);
    return true;
}

bool resource_table_open(const struct zip *zip, struct resource_table *table, struct error *error)
{
    *table = (struct resource_table){};
    const struct zip_entry *entry = zip_find(zip, APK_RESOURCE_TABLE);
    if (!entry)
        return true;
    if (entry->size > MAX_RESOURCE_TABLE_SIZE)
        return FAIL(error, ERROR_LIMIT, APK_RESOURCE_TABLE " is larger than %zu MiB",
                    MAX_RESOURCE_TABLE_SIZE >> 20);
    if (!zip_extract(zip, entry, &table->bytes, error))
        return false;
    bool ok = read_chunks(table);
    if (!array_check(&table->values, error) || !array_check(&table->packages, error))
        return false;
    array_sort(&table->values, compare_values);
    if (!ok || !list_resources(table))
        return FAIL(error, ERROR_MALFORMED, APK_RESOURCE_TABLE " is damaged");
    return buffer_check(&table->names, error) && array_check(&table->resources, error) &&
           resource_table_classify_names(table, error);
}

void resource_table_close(struct resource_table *table)
{
    array_free(&table->resources);
    array_free(&table->values);
    buffer_free(&table->bytes);
    array_free(&table->packages);
    buffer_free(&table->names);
}

static int compare_resource_ids(const void *a, const void *b)
{
    return COMPARE_NUMBERS(((const struct resource *)a)->id, ((const struct resource *)b)->id);
}

struct resource *resource_table_find(const struct resource_table *table, uint32_t id)
{
    return array_find(&table->resources, &(struct resource){.id = id}, compare_resource_ids);
}

const char *resource_table_get_name(const struct resource_table *table, uint32_t id)
{
    const struct resource *found = resource_table_find(table, id);
    return found ? found->name : nullptr;
}

const struct resource_value *resource_table_find_value(const struct resource_table *table,
                                                       const struct resource_value *key)
{
    return array_find(&table->values, key, compare_values);
}

bool resource_table_get_file_name(const struct resource_table *table,
                                  const struct resource_value *value, char name[RESOURCE_NAME_SIZE])
{
    return string_pool_get(&table->strings, value->file, name, RESOURCE_NAME_SIZE);
}
