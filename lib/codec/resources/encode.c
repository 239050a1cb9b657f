#include "codec/resources/resources.h"

/* A table with fewer entries costs less to correct than to remove. */
constexpr size_t MIN_STRING_COUNT = 64;
constexpr size_t STRING_COUNT_OFFSET = 8;

/* Returns how many leading entries of the table at `table_offset` the decoder can recompute, and
 * stores the file offset after the last of those strings in `strings_end`. */
static size_t count_derivable_offsets(struct span file, size_t table_offset, size_t *strings_end)
{
    struct cursor header =
        cursor_at(file, table_offset - STRING_POOL_HEADER_SIZE + STRING_COUNT_OFFSET);
    struct cursor table = cursor_at(file, table_offset);
    struct pool_string_iterator iterator = resources_iterate_strings(file, table_offset);
    size_t declared_count = cursor_u32(&header), count = 0;
    while (count < declared_count && cursor_u32(&table) == iterator.strings.at && !table.failed &&
           !iterator.strings.failed) {
        resources_skip_string(&iterator);
        count++;
    }
    /* The strings must not overlap the table, which the decoder has yet to fill. */
    bool is_disjoint =
        file.size - iterator.strings.size >= table_offset + count * STRING_OFFSET_SIZE;
    *strings_end = file.size - cursor_left(&iterator.strings);
    return is_disjoint ? count : 0;
}

/* Appends each large table's position to `tables` and, if there is any, all other bytes to
 * `residual`. */
static void remove_tables(struct span file, struct buffer *tables, struct buffer *residual)
{
    const struct span pool_signature = SPAN_OF("\x01\x00\x1C\x00");
    size_t consumed_size = 0;
    for (size_t offset = 0; offset < file.size;) {
        const uint8_t *pool = memmem(file.data + offset, file.size - offset, pool_signature.data,
                                     pool_signature.size);
        if (!pool)
            break;
        offset = (size_t)(pool - file.data) + STRING_POOL_HEADER_SIZE;
        size_t strings_end, count = count_derivable_offsets(file, offset, &strings_end);
        if (count < MIN_STRING_COUNT)
            continue;
        buffer_uleb(tables, offset - consumed_size);
        buffer_uleb(tables, count);
        buffer_append(residual, file.data + consumed_size, offset - consumed_size);
        consumed_size = offset + count * STRING_OFFSET_SIZE;
        offset = strings_end;
    }
    if (consumed_size)
        buffer_append(residual, file.data + consumed_size, file.size - consumed_size);
}

bool resources_encode(struct span old, struct span new, struct buffer *streams, struct error *error)
{
    CLEANUP(buffer_free) struct buffer residual = {};
    remove_tables(new, &streams[RESOURCES_TABLES], &residual);
    return buffer_check(&residual, error) &&
           (residual.size || FAIL(error, ERROR_UNSUPPORTED, "there is no large string pool")) &&
           bytes_encode(old, buffer_span(&residual), streams, error);
}
