#include "codec/resources/resources.h"

constexpr uint32_t FLAGS_OFFSET = 16;
constexpr uint32_t UTF8_FLAG = 1 << 8;

struct pool_string_iterator resources_iterate_strings(struct span file, size_t table_offset)
{
    struct cursor chunk = cursor_at(file, (uint64_t)table_offset - STRING_POOL_HEADER_SIZE);
    struct span pool = cursor_take(&chunk, cursor_left(&chunk));
    struct cursor header = cursor_at(pool, FLAGS_OFFSET);
    bool is_utf8 = cursor_u32(&header) & UTF8_FLAG;
    struct cursor strings = cursor_at(pool, cursor_u32(&header));
    return (struct pool_string_iterator){cursor_at(cursor_take(&strings, cursor_left(&strings)), 0),
                                         is_utf8};
}

static uint32_t read_code_unit(struct pool_string_iterator *iterator)
{
    return iterator->is_utf8 ? cursor_u8(&iterator->strings) : cursor_u16(&iterator->strings);
}

/* A length is one code unit, or two if the first has its top bit set. */
static uint32_t read_length(struct pool_string_iterator *iterator)
{
    unsigned width = iterator->is_utf8 ? 8 : 16;
    uint32_t first = read_code_unit(iterator), top_bit = 1U << (width - 1);
    return first & top_bit ? (first ^ top_bit) << width | read_code_unit(iterator) : first;
}

void resources_skip_string(struct pool_string_iterator *iterator)
{
    /* A UTF-8 string first gives its length in UTF-16. */
    if (iterator->is_utf8)
        read_length(iterator);
    uint64_t unit_count = (uint64_t)read_length(iterator) + 1;
    cursor_skip(&iterator->strings, iterator->is_utf8 ? unit_count : 2 * unit_count);
}

struct table {
    size_t gap; /* bytes since the end of the previous table */
    size_t offset, size;
};

/* Reads the next table's position from `tables`, and advances `file` past that table. */
static bool read_table(struct cursor *tables, struct cursor *file, struct table *table)
{
    if (!cursor_left(tables))
        return false;
    table->gap = cursor_take(file, cursor_uleb(tables)).size;
    table->offset = file->at;
    table->size = cursor_take(file, cursor_uleb(tables) * STRING_OFFSET_SIZE).size;
    return true;
}

static void fill_table(uint8_t *new, size_t new_size, struct table table)
{
    struct pool_string_iterator iterator =
        resources_iterate_strings((struct span){new, new_size}, table.offset);
    for (size_t offset = table.offset; offset < table.offset + table.size;
         offset += STRING_OFFSET_SIZE) {
        store_u32(new + offset, (uint32_t)iterator.strings.at);
        resources_skip_string(&iterator);
    }
}

bool resources_apply(struct span old, struct cursor *streams, uint8_t *new, size_t new_size,
                     struct error *error)
{
    const struct cursor file_start = cursor_at((struct span){new, new_size}, 0);
    struct cursor tables = streams[RESOURCES_TABLES], file = file_start;
    struct table table;
    size_t residual_offset = 0;
    while (read_table(&tables, &file, &table))
        residual_offset += table.size;
    if (file.failed)
        return FAIL(error, ERROR_MALFORMED, "a resource delta's tables do not fit the file");

    /* Decode the bytes outside the tables at the end of `new`, then move them into position. */
    if (!bytes_apply(old, streams, new + residual_offset, new_size - residual_offset, error))
        return false;
    tables = streams[RESOURCES_TABLES];
    for (file = file_start; read_table(&tables, &file, &table); residual_offset += table.gap)
        memmove(new + table.offset - table.gap, new + residual_offset, table.gap);
    for (file = file_start; read_table(&streams[RESOURCES_TABLES], &file, &table);)
        fill_table(new, new_size, table);
    return true;
}
