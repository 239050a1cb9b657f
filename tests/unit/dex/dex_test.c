#include "base/array.h"
#include "format/dex/item.h"
#include "synthetic_dex.h"
#include "unit.h"

typedef ARRAY_OF(struct dex_reference) reference_array;

static int compare_reference_offsets(const void *a, const void *b)
{
    return (int)((const struct dex_reference *)a)->at - (int)((const struct dex_reference *)b)->at;
}

static void collect_reference(void *context, const struct dex_reference *reference)
{
    array_push((reference_array *)context, *reference);
}

static bool walk_sections(const struct dex *dex, reference_array *references)
{
    for (unsigned section = 0; section < DEX_SECTION_COUNT; section++) {
        struct cursor cursor = cursor_at(dex->bytes, dex->sections[section].offset);
        for (uint32_t i = 0; i < dex_get_count(dex, section); i++) {
            dex_align(section, &cursor);
            size_t first_new = references->count;
            if (!dex_walk(section, &cursor, collect_reference, references))
                return false;
            for (size_t j = first_new; j < references->count; j++)
                assert_true(dex_section_targets[section] >> references->items[j].target & 1);
        }
    }
    return true;
}

TEST(walking_finds_every_reference_and_nothing_else)
{
    for (uint64_t seed = 0; seed < 8; seed++) {
        struct error error;
        struct dex dex;
        reference_array found = {};
        struct synthetic_dex generated = synthetic_dex_generate(
            (struct build){.seed = seed, .key_count = 300, .features = FEATURE_HIDDEN_API});
        assert_ok(dex_open(buffer_span(&generated.bytes), 0, &dex, &error));
        assert_true(walk_sections(&dex, &found));
        assert_int_equal(found.count * sizeof *found.items, generated.references.size);

        size_t count = found.count;
        struct dex_reference *actual = found.items;
        struct dex_reference *expected = (void *)generated.references.data;
        qsort(actual, count, sizeof *actual, compare_reference_offsets);
        qsort(expected, count, sizeof *expected, compare_reference_offsets);
        for (size_t i = 0; i < count; i++)
            assert_true(actual[i].at == expected[i].at && actual[i].size == expected[i].size &&
                        actual[i].target == expected[i].target &&
                        actual[i].form == expected[i].form && actual[i].value == expected[i].value);
        array_free(&found);
        synthetic_dex_free(&generated);
    }
}

TEST(ids_and_members_can_be_looked_up)
{
    struct error error;
    struct dex dex;
    struct synthetic_dex generated =
        synthetic_dex_generate((struct build){.key_count = 30, .features = FEATURE_MINIFIED});
    assert_ok(dex_open(buffer_span(&generated.bytes), 0, &dex, &error));
    struct dex_class class = dex_get_class(&dex, 27);
    assert_true(span_equal(dex_get_type(&dex, class.type), SPAN_OF("Lp/abb;")));
    assert_int_equal(dex_get_method(&dex, 5).owner, 5);
    assert_int_equal(dex_get_field(&dex, 6).owner, 6);
    assert_int_equal(dex_get_proto(&dex, 7).return_type, 7);

    struct dex_members members = dex_open_members(dex.bytes, class.data_offset);
    while (dex_next_member(&members) && members.list != DEX_VIRTUAL_METHODS)
        continue;
    struct cursor code = cursor_at(dex.bytes, members.code_offset);
    assert_int_equal(members.index, 27);
    assert_int_equal(dex_read_code(&code).registers, 8);
    assert_true(dex_next_member(&members));
    assert_int_equal(members.index, 28);
    assert_int_equal(members.code_offset, 0);
    assert_false(dex_next_member(&members) || members.cursor.failed);

    assert_null(dex_get_string(&dex, 30).data);
    assert_null(dex_get_type(&dex, DEX_NO_INDEX).data);
    assert_int_equal(dex_get_method(&dex, 30).name, DEX_NO_INDEX);
    assert_int_equal(dex_get_class(&dex, 30).type, DEX_NO_INDEX);
    assert_int_equal(dex_get_type_list(&dex, UINT32_MAX).count, 0);
    synthetic_dex_free(&generated);
}

TEST(a_container_links_consecutive_dex_files)
{
    struct error error;
    struct dex first;
    struct dex second;
    struct synthetic_dex generated =
        synthetic_dex_generate((struct build){.key_count = 9, .features = FEATURE_CONTAINER});
    assert_ok(dex_open(buffer_span(&generated.bytes), 0, &first, &error));
    assert_int_not_equal(first.next_header, 0);
    assert_ok(dex_open(buffer_span(&generated.bytes), first.next_header, &second, &error));
    assert_int_equal(second.version, 41);
    assert_int_equal(second.next_header, 0);
    assert_true(span_equal(dex_get_string(&first, 3), dex_get_string(&second, 3)));
    synthetic_dex_free(&generated);
}

TEST(values_are_extended_to_64_bits)
{
    static const struct {
        uint8_t bytes[3];
        uint64_t bits;
    } values[] = {
        {{0x04, 0x80}, (uint64_t)-128},   {{0x03, 0x80}, 0x80},
        {{0x30, 0x80, 0x3F}, 0x3F800000}, {{0x11, 0x40}, 0x4000000000000000},
        {{0x37, 0x01, 0x80}, 0x8001},     {{0x3F}, 1},
    };
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        struct cursor cursor = cursor_at((struct span){values[i].bytes, 3}, 0);
        assert_true(dex_read_value(&cursor).bits == values[i].bits && !cursor.failed);
    }
    struct cursor too_wide = cursor_at(SPAN_OF("\x20xx"), 0);
    dex_read_value(&too_wide);
    assert_true(too_wide.failed);
}

TEST(value_nesting_is_limited)
{
    for (size_t depth = DEX_MAX_VALUE_DEPTH; depth <= DEX_MAX_VALUE_DEPTH + 1; depth++) {
        struct buffer array = {};
        for (size_t i = 1; i < depth; i++)
            buffer_append(&array, (const uint8_t[]){1, DEX_VALUE_ARRAY}, 2);
        buffer_u8(&array, 0);
        struct cursor cursor = cursor_at(buffer_span(&array), 0);
        assert_int_equal(dex_walk(DEX_ENCODED_ARRAYS, &cursor, nullptr, nullptr),
                         depth == DEX_MAX_VALUE_DEPTH);
        buffer_free(&array);
    }
}

TEST(a_bad_header_is_refused_with_its_cause)
{
    static const struct {
        size_t offset;
        uint32_t value;
        enum error_code code;
        const char *expected_message;
    } faults[] = {
        {0x00, 0x04034B50, ERROR_MALFORMED, "not a dex file"},
        {0x04, 0x00323430, ERROR_UNSUPPORTED, "version 042"},
        {0x20, UINT32_MAX, ERROR_MALFORMED, "cut short"},
        {0x28, 0x78563412, ERROR_UNSUPPORTED, "little-endian"},
        {0x34, UINT32_MAX, ERROR_MALFORMED, "map lies outside"},
        {0x58, 0x20000000, ERROR_MALFORMED, "method_id_item section lies outside"},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        struct error error;
        struct dex dex;
        struct synthetic_dex generated = synthetic_dex_generate((struct build){.key_count = 3});
        store_u32(generated.bytes.data + faults[i].offset, faults[i].value);
        assert_error(dex_open(buffer_span(&generated.bytes), 0, &dex, &error), faults[i].code,
                     faults[i].expected_message);
        synthetic_dex_free(&generated);
    }
}

TEST(references_of_corrupt_files_stay_in_bounds)
{
    uint64_t seed = 1;
    size_t refused_count = 0;
    for (size_t iteration = 0; iteration < 1000; iteration++) {
        struct error error;
        struct dex dex;
        reference_array found = {};
        struct synthetic_dex generated =
            synthetic_dex_generate((struct build){.seed = iteration, .key_count = 4});
        for (size_t i = 0; i < 4; i++)
            generated.bytes.data[next_random(&seed) % generated.bytes.size] =
                (uint8_t)next_random(&seed);
        refused_count += !dex_open(buffer_span(&generated.bytes), 0, &dex, &error) ||
                         !walk_sections(&dex, &found);
        FOR_EACH (reference, &found)
            assert_true(reference->at + reference->size <= generated.bytes.size);
        array_free(&found);
        synthetic_dex_free(&generated);
    }
    assert_in_range(refused_count, 100, 999);
}

RUN_TESTS(cmocka_unit_test(walking_finds_every_reference_and_nothing_else),
          cmocka_unit_test(ids_and_members_can_be_looked_up),
          cmocka_unit_test(a_container_links_consecutive_dex_files),
          cmocka_unit_test(values_are_extended_to_64_bits),
          cmocka_unit_test(value_nesting_is_limited),
          cmocka_unit_test(a_bad_header_is_refused_with_its_cause),
          cmocka_unit_test(references_of_corrupt_files_stay_in_bounds))
