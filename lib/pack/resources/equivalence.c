#include "pack/resources/equivalence.h"

#include "base/text.h"

constexpr uint32_t END_OF_SPANS = UINT32_MAX;

static bool are_strings_equal(const struct string_pool *left, uint32_t left_index,
                              const struct string_pool *right, uint32_t right_index)
{
    char left_text[MAX_RESOURCE_STRING_SIZE], right_text[MAX_RESOURCE_STRING_SIZE];
    return string_pool_get(left, left_index, left_text, sizeof left_text) &&
           string_pool_get(right, right_index, right_text, sizeof right_text) &&
           text_equal(left_text, right_text);
}

/* Returns a cursor at the style spans of the string `index`, or at an empty list of spans. */
static struct cursor find_spans(const struct string_pool *pool, uint32_t index)
{
    struct cursor offset_field = cursor_at(pool->style_offsets, (uint64_t)index * 4);
    uint32_t offset = cursor_u32(&offset_field);
    return offset_field.failed ? cursor_at(SPAN_OF("\xFF\xFF\xFF\xFF"), 0)
                               : cursor_at(pool->styles, offset);
}

static bool are_values_equal(const struct string_pool *left_pool, struct typed_value left,
                             const struct string_pool *right_pool, struct typed_value right)
{
    if (left.type != RES_VALUE_STRING || right.type != RES_VALUE_STRING)
        return left.type == right.type && left.data == right.data;
    struct cursor left_spans = find_spans(left_pool, left.data);
    struct cursor right_spans = find_spans(right_pool, right.data);
    while (!left_spans.failed && !right_spans.failed) {
        uint32_t left_tag = cursor_u32(&left_spans), right_tag = cursor_u32(&right_spans);
        if (left_tag == END_OF_SPANS && right_tag == END_OF_SPANS)
            return are_strings_equal(left_pool, left.data, right_pool, right.data);
        if (!are_strings_equal(left_pool, left_tag, right_pool, right_tag) ||
            cursor_u64(&left_spans) != cursor_u64(&right_spans))
            break;
    }
    return false;
}

static bool are_entries_equal(const struct string_pool *left_pool, struct resource_entry left,
                              const struct string_pool *right_pool, struct resource_entry right)
{
    bool equal = left.is_bag == right.is_bag &&
                 left.remaining_item_count == right.remaining_item_count &&
                 are_values_equal(left_pool, left.value, right_pool, right.value);
    uint32_t left_key, right_key;
    while (equal && resource_entry_read_item(&left, &left_key, &left.value) &&
           resource_entry_read_item(&right, &right_key, &right.value))
        equal = left_key == right_key &&
                are_values_equal(left_pool, left.value, right_pool, right.value);
    return equal && !left.cursor.failed && !right.cursor.failed;
}

bool resource_table_is_equivalent(const struct resource_table *left,
                                  const struct resource_table *right)
{
    if (left->values.count != right->values.count ||
        !span_equal(buffer_span(&left->names), buffer_span(&right->names)))
        return false;
    for (size_t i = 0; i < left->values.count; i++) {
        const struct resource_value *a = &left->values.items[i];
        const struct resource_value *b = &right->values.items[i];
        if (a->id != b->id || !span_equal(a->config, b->config) ||
            !are_entries_equal(&left->strings, resource_entry_parse(a->entry), &right->strings,
                               resource_entry_parse(b->entry)))
            return false;
    }
    return true;
}
