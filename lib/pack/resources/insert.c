/* The layouts are those of androidfw's ResourceTypes.h. */
#include "pack/resources/insert.h"

#include <inttypes.h>

#include "base/text.h"
#include "pack/resources/table.h"

constexpr uint16_t TYPE_SPEC_CHUNK = 0x0202;
constexpr uint16_t POOL_HEADER_SIZE = 28;
constexpr uint16_t TYPE_SPEC_HEADER_SIZE = 16;
constexpr uint16_t TYPE_HEADER_SIZE = 84;
constexpr uint32_t CONFIG_SIZE = 64;
constexpr uint32_t ENTRY_SIZE = 8;
constexpr uint32_t VALUE_SIZE = 8;
constexpr uint32_t CHUNK_SIZE_OFFSET = 4;
/* Offsets in a package's header. */
constexpr size_t TYPE_POOL_OFFSET = 268;
constexpr size_t KEY_POOL_OFFSET = 276;
constexpr size_t TYPE_ID_BIAS_OFFSET = 284;

constexpr size_t MAX_STRING_LENGTH = 127; /* a longer string needs a two-unit length prefix */

struct insertion {
    struct file_resource resource;
    uint8_t type_id;
    uint32_t entry_index, path_index, key_index;
    struct buffer *output;
};

static void append_span(struct buffer *output, struct span bytes)
{
    buffer_append(output, bytes.data, bytes.size);
}

/* Pads with zeros until `size` bytes follow `start`. */
static void pad_output(struct buffer *output, size_t start, size_t size)
{
    while (!output->failed && output->size - start < size)
        buffer_u8(output, 0);
}

static void overwrite_u32(struct buffer *output, size_t offset, size_t value)
{
    if (!output->failed)
        store_u32(output->data + offset, (uint32_t)value);
}

/* Returns the chunk's offset in `output`. */
static size_t begin_chunk(struct buffer *output, uint16_t type, uint16_t header_size)
{
    size_t start = output->size;
    buffer_u16(output, type);
    buffer_u16(output, header_size);
    buffer_u32(output, 0);
    return start;
}

static size_t copy_header(struct buffer *output, struct res_chunk chunk)
{
    size_t start = output->size;
    buffer_append(output, chunk.bytes.data, chunk.body.at);
    return start;
}

static void end_chunk(struct buffer *output, size_t start)
{
    overwrite_u32(output, start + CHUNK_SIZE_OFFSET, output->size - start);
}

/* `text` is ASCII. Returns the encoded size. */
static size_t append_string(struct buffer *output, const char *text, bool utf8)
{
    size_t start = output->size, length = strlen(text);
    buffer_u8(output, (uint8_t)length);
    buffer_u8(output, utf8 ? (uint8_t)length : 0);
    for (size_t i = 0; i <= length; i++)
        buffer_append(output, (char[]){text[i], 0}, utf8 ? 1 : 2);
    return output->size - start;
}

/* Writes `pool` with `text` at `index`. Any new index before it gets the name "?". */
static void write_pool(struct buffer *output, const struct string_pool *pool, size_t index,
                       const char *text)
{
    size_t old_count = pool->offsets.size / 4, count = max_size(old_count, index + 1);
    size_t old_size = pool->strings.size - min_size(pool->strings.size, pool->styles.size);
    size_t start = begin_chunk(output, RES_STRING_POOL, POOL_HEADER_SIZE);
    size_t strings_offset = POOL_HEADER_SIZE + 4 * count + pool->style_offsets.size;
    buffer_u32(output, (uint32_t)count);
    buffer_u32(output, (uint32_t)(pool->style_offsets.size / 4));
    buffer_u32(output, pool->utf8 ? POOL_IS_UTF8 : 0);
    buffer_u32(output, (uint32_t)strings_offset);
    buffer_u32(output, 0);
    append_span(output, pool->offsets);
    for (size_t i = old_count; i < count; i++)
        buffer_u32(output, (uint32_t)old_size);
    append_span(output, pool->style_offsets);
    buffer_append(output, pool->strings.data, old_size);
    size_t text_offset = old_size + append_string(output, "?", pool->utf8);
    overwrite_u32(output, start + POOL_HEADER_SIZE + 4 * index, text_offset);
    append_string(output, text, pool->utf8);
    pad_output(output, start, (output->size - start + 3) / 4 * 4);
    if (pool->styles.size)
        overwrite_u32(output, start + POOL_HEADER_SIZE - 4, output->size - start);
    append_span(output, pool->styles);
    end_chunk(output, start);
}

/* Writes the type's spec, whose existing entries have `flags`, and a chunk with the new entry. */
static void write_type(const struct insertion *insertion, struct span flags)
{
    struct buffer *output = insertion->output;
    size_t entry_count = max_size(flags.size / 4, insertion->entry_index + 1);
    size_t start = begin_chunk(output, TYPE_SPEC_CHUNK, TYPE_SPEC_HEADER_SIZE);
    buffer_u32(output, insertion->type_id);
    buffer_u32(output, (uint32_t)entry_count);
    append_span(output, flags);
    pad_output(output, start, TYPE_SPEC_HEADER_SIZE + 4 * entry_count);
    end_chunk(output, start);

    start = begin_chunk(output, RESOURCE_TYPE_CHUNK, TYPE_HEADER_SIZE);
    buffer_u32(output, insertion->type_id);
    buffer_u32(output, (uint32_t)entry_count);
    buffer_u32(output, (uint32_t)(TYPE_HEADER_SIZE + 4 * entry_count));
    buffer_u32(output, CONFIG_SIZE);
    pad_output(output, start, TYPE_HEADER_SIZE);
    for (size_t i = 0; i < entry_count; i++)
        buffer_u32(output, i == insertion->entry_index ? 0 : UINT32_MAX);
    buffer_u32(output, ENTRY_SIZE);
    buffer_u32(output, insertion->key_index);
    buffer_u32(output, (uint32_t)RES_VALUE_STRING << 24 | VALUE_SIZE);
    buffer_u32(output, insertion->path_index);
    end_chunk(output, start);
}

/* Returns 0 if the header ends before `offset`. */
static uint32_t read_header_field(struct res_chunk chunk, size_t offset)
{
    cursor_seek(&chunk.header, offset);
    return cursor_u32(&chunk.header);
}

/* Returns false if the resource's type id belongs to another type, or a pool is misplaced. */
static bool write_package(struct insertion *insertion, struct res_chunk package)
{
    struct buffer *output = insertion->output;
    size_t start = copy_header(output, package), pool_count = 0;
    uint32_t type_index = insertion->type_id - 1U - read_header_field(package, TYPE_ID_BIAS_OFFSET);
    bool has_type = false;
    for (struct res_chunk chunk; res_chunk_next(&package.body, &chunk);) {
        size_t offset = (size_t)(chunk.bytes.data - package.bytes.data);
        struct string_pool pool;
        bool is_pool = string_pool_open(chunk, &pool);
        if (is_pool && offset == read_header_field(package, TYPE_POOL_OFFSET)) {
            char name[MAX_STRING_LENGTH + 1]; /* aapt2 names an unused type id "?N" */
            string_pool_get(&pool, type_index, name, sizeof name);
            if (type_index > UINT8_MAX || (*name && *name != '?' && !text_equal(name, "xml")))
                return false;
            overwrite_u32(output, start + TYPE_POOL_OFFSET, output->size - start);
            write_pool(output, &pool, type_index, "xml");
            pool_count++;
        } else if (is_pool && offset == read_header_field(package, KEY_POOL_OFFSET)) {
            insertion->key_index = (uint32_t)(pool.offsets.size / 4);
            overwrite_u32(output, start + KEY_POOL_OFFSET, output->size - start);
            write_pool(output, &pool, insertion->key_index, insertion->resource.name);
            pool_count++;
        } else if (chunk.type == TYPE_SPEC_CHUNK && !has_type &&
                   cursor_u8(&chunk.header) == insertion->type_id) {
            if (pool_count != 2)
                return false;
            write_type(insertion, cursor_take(&chunk.body, cursor_left(&chunk.body)));
            has_type = true;
        } else {
            append_span(output, chunk.bytes);
        }
    }
    if (!has_type)
        write_type(insertion, SPAN_OF(""));
    end_chunk(output, start);
    return pool_count == 2;
}

static bool is_short_ascii(const char *text)
{
    for (size_t i = 0; text[i]; i++)
        if (i == MAX_STRING_LENGTH || (unsigned char)text[i] > 0x7F)
            return false;
    return true;
}

bool resource_table_insert_xml(struct span table, struct file_resource resource,
                               struct buffer *output, struct error *error)
{
    if (!is_short_ascii(resource.name) || !is_short_ascii(resource.path))
        return FAIL(error, ERROR_UNSUPPORTED,
                    "its name and path must be at most %zu ASCII characters", MAX_STRING_LENGTH);
    struct insertion insertion = {resource, (uint8_t)(resource.id >> 16), resource.id & 0xFFFF,
                                  .output = output};
    struct cursor file = cursor_at(table, 0);
    struct res_chunk outer;
    if (!res_chunk_next(&file, &outer))
        return FAIL(error, ERROR_MALFORMED, "the fix's resource table is damaged");
    size_t start = copy_header(output, outer);
    bool has_path = false, is_inserted = false;
    for (struct res_chunk chunk; res_chunk_next(&outer.body, &chunk);) {
        struct string_pool pool;
        if (!has_path && string_pool_open(chunk, &pool)) {
            insertion.path_index = (uint32_t)(pool.offsets.size / 4);
            write_pool(output, &pool, insertion.path_index, resource.path);
            has_path = true;
        } else if (has_path && !is_inserted && chunk.type == RESOURCE_PACKAGE_CHUNK &&
                   cursor_u32(&chunk.header) == resource.id >> 24) {
            is_inserted = write_package(&insertion, chunk);
            if (!is_inserted)
                break;
        } else {
            append_span(output, chunk.bytes);
        }
    }
    end_chunk(output, start);
    return is_inserted ? buffer_check(output, error)
                       : FAIL(error, ERROR_REFUSED,
                              "the fix has no xml type for its id 0x%08" PRIx32
                              ": build it with aapt2's --stable-ids, from `patchctl stable-ids`",
                              resource.id);
}
