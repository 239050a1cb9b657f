#include "unit.h"

#include "apk/fixture.h"
#include "format/apk/apk.h"
#include "pack/resources/table.h"

enum layout { DENSE = 0, SPARSE = 1, SHORT_OFFSETS = 2 };

/* Entries 0 and 2 of three: a file named "title", and a map named "body". */
static struct buffer make_entries(enum layout layout, bool compact, uint32_t *entries_offset)
{
    struct buffer body = {};
    uint16_t second_offset = compact ? 8 : 16;
    if (layout == DENSE) {
        buffer_u32(&body, 0);
        buffer_u32(&body, UINT32_MAX);
        buffer_u32(&body, second_offset);
    } else {
        buffer_u16(&body, 0);
        buffer_u16(&body, layout == SPARSE ? 0 : UINT16_MAX);
        if (layout == SPARSE)
            buffer_u16(&body, 2);
        buffer_u16(&body, second_offset / 4);
    }
    *entries_offset = (uint32_t)body.size;
    if (compact) {
        buffer_u16(&body, 0);
        buffer_u16(&body, RES_VALUE_STRING << 8 | 0x08);
    } else {
        buffer_u64(&body, 8);
        buffer_u32(&body, RES_VALUE_STRING << 24 | 8);
    }
    buffer_u32(&body, 1);
    buffer_u32(&body, 1 << 16 | 16);
    buffer_u32(&body, 1);
    buffer_u64(&body, 0);
    return body;
}

struct variant {
    enum layout layout;
    bool compact;
    uint32_t config_words;
    uint32_t language;
};

static void append_type(struct buffer *output, struct variant variant)
{
    uint32_t entries_offset;
    struct buffer header = {},
                  body = make_entries(variant.layout, variant.compact, &entries_offset);
    buffer_u32(&header, (uint32_t)variant.layout << 8 | 2);
    buffer_u32(&header, variant.layout == SPARSE ? 2 : 3);
    buffer_u32(&header, 24 + 4 * variant.config_words + entries_offset);
    buffer_u32(&header, 4 + 4 * variant.config_words);
    for (uint32_t word = 0; word < variant.config_words; word++)
        buffer_u32(&header, word == 1 ? variant.language : 0);
    fixture_append_chunk(output, 0x0201, header, body);
}

static struct buffer make_table(struct variant variant)
{
    constexpr size_t PACKAGE_HEADER_SIZE = 288;
    struct buffer header = {}, package = {}, body = {}, table = {};
    buffer_u32(&header, 0x7F);
    for (size_t i = 0; i < 128; i++)
        buffer_u16(&header, i < 3 ? (uint8_t)"app"[i] : 0);
    buffer_u64(&header, PACKAGE_HEADER_SIZE);
    fixture_append_pool(&package, (const char *[]){"attr", "layout", nullptr}, false);
    buffer_u64(&header, PACKAGE_HEADER_SIZE + package.size);
    buffer_u32(&header, 0);
    fixture_append_pool(&package, (const char *[]){"title", "body", nullptr}, true);
    append_type(&package, variant);

    fixture_append_pool(&body, (const char *[]){"text", "r/a.xml", nullptr}, true);
    fixture_append_chunk(&body, 0x0200, header, package);
    fixture_append_chunk(&table, 0x0002, (struct buffer){}, body);
    return table;
}

/* Frees the bytes. */
static bool open_table(struct buffer bytes, struct resource_table *table, struct error *error)
{
    struct buffer archive = fixture_build_zip(
        (struct fixture_entry[]){{APK_RESOURCE_TABLE, buffer_span(&bytes), true}, {}});
    struct zip zip;
    bool ok =
        zip_open(buffer_span(&archive), &zip, error) && resource_table_open(&zip, table, error);
    zip_close(&zip);
    buffer_free(&archive);
    buffer_free(&bytes);
    return ok;
}

TEST(every_encoding_gives_the_same_resources)
{
    for (unsigned i = 0; i < 6; i++) {
        struct error error;
        struct resource_table table;
        assert_ok(open_table(make_table((struct variant){i / 2, i % 2, 15, 0}), &table, &error));
        assert_int_equal(table.resources.count, 2);
        assert_string_equal(resource_table_get_name(&table, 0x7F020000), "app:layout/title");
        assert_null(resource_table_get_name(&table, 0x7F020001));
        assert_string_equal(resource_table_get_name(&table, 0x7F020002), "app:layout/body");
        char file[RESOURCE_NAME_SIZE];
        const struct resource_value *values = &table.values.items[0];
        assert_true(resource_table_get_file_name(&table, &values[0], file));
        assert_string_equal(file, "r/a.xml");
        assert_false(resource_table_get_file_name(&table, &values[1], file));
        resource_table_close(&table);
    }
}

TEST(configurations_compare_without_trailing_zeros)
{
    struct error error;
    struct resource_table old, same, other;
    assert_ok(open_table(make_table((struct variant){DENSE, false, 8, 'd'}), &old, &error));
    assert_ok(open_table(make_table((struct variant){DENSE, false, 15, 'd'}), &same, &error));
    assert_ok(open_table(make_table((struct variant){DENSE, false, 8, 'f'}), &other, &error));
    assert_non_null(resource_table_find_value(&same, &old.values.items[0]));
    assert_null(resource_table_find_value(&other, &old.values.items[0]));
    resource_table_close(&old);
    resource_table_close(&same);
    resource_table_close(&other);
}

TEST(mutated_tables_are_read_or_refused)
{
    uint64_t seed = 4;
    int accepted_count = 0;
    for (unsigned i = 0; i < 24000; i++) {
        struct error error;
        struct resource_table table = {};
        struct buffer original = make_table((struct variant){i % 3, i % 2, 2, 'd'});
        if (open_table(fixture_mutate_bytes(buffer_span(&original), &seed), &table, &error))
            accepted_count++;
        else
            assert_string_equal(error.message, "resources.arsc is damaged");
        resource_table_close(&table);
        buffer_free(&original);
    }
    assert_in_range(accepted_count, 1000, 23000);
}

RUN_TESTS(cmocka_unit_test(every_encoding_gives_the_same_resources),
          cmocka_unit_test(configurations_compare_without_trailing_zeros),
          cmocka_unit_test(mutated_tables_are_read_or_refused))
