#include "unit.h"

#include "apk/fixture.h"
#include "pack/checks/checks.h"

#define NAMED(name) {"name", ANDROID_NAME, .text = (name)}
#define ROOT(version)                                                                              \
    {                                                                                              \
        0, "manifest",                                                                             \
        {                                                                                          \
            {"package", .text = "a.b"},                                                            \
            {                                                                                      \
                "versionCode", ANDROID_VERSION_CODE, .type = RES_VALUE_FIRST_INTEGER,              \
                    .data = (version)                                                              \
            }                                                                                      \
        }                                                                                          \
    }

static const struct fixture_element old_manifest[] = {
    ROOT(1),
    {1, "uses-permission", {NAMED("CAMERA")}},
    {1, "application", {{}}},
    {2, "service", {NAMED("Sync")}},
    {2, "activity", {NAMED("Main")}},
    {3, "intent-filter", {{}}},
    {4, "action", {NAMED("VIEW")}},
    {},
};

struct test_apk {
    struct buffer bytes;
    struct apk apk;
};

/* Frees the manifest. */
static bool open_apk(struct buffer manifest, struct fixture_entry other, struct test_apk *test_apk)
{
    struct error error;
    test_apk->bytes = fixture_build_zip(
        (struct fixture_entry[]){{APK_MANIFEST, buffer_span(&manifest), false}, other, {}});
    buffer_free(&manifest);
    return apk_open(buffer_span(&test_apk->bytes), &test_apk->apk, &error);
}

static void close_apk(struct test_apk *test_apk)
{
    apk_close(&test_apk->apk);
    buffer_free(&test_apk->bytes);
}

static void collect_refusals(void *lines, enum diagnostic_kind kind, const char *text)
{
    if (kind == REFUSAL_MANIFEST)
        buffer_printf(lines, "%s\n", text);
}

/* Compares `manifest` with old_manifest, and frees it. Returns one line for each refusal. */
static struct buffer get_refusals(struct buffer manifest)
{
    struct error error;
    struct buffer lines = {};
    buffer_printf(&lines, "%s", "");
    struct test_apk old, new;
    assert_true(open_apk(fixture_build_xml(old_manifest, false), (struct fixture_entry){}, &old));
    if (open_apk(manifest, (struct fixture_entry){}, &new)) {
        struct comparison comparison;
        struct diagnostics diagnostics = {.report = collect_refusals, .context = &lines};
        assert_ok(comparison_open(&old.apk, "old.apk", &new.apk, "new.apk", &comparison, &error));
        assert_ok(check_manifest(&comparison, &diagnostics, &error));
        comparison_close(&comparison);
    }
    close_apk(&old);
    close_apk(&new);
    return lines;
}

TEST(version_element_order_and_encoding_are_ignored)
{
    static const struct fixture_element reordered[] = {
        ROOT(2),
        {1, "application", {{}}},
        {2, "activity", {NAMED("Main")}},
        {3, "intent-filter", {{}}},
        {4, "action", {NAMED("VIEW")}},
        {2, "service", {NAMED("Sync")}},
        {1, "uses-permission", {NAMED("CAMERA")}},
        {},
    };
    struct buffer lines = get_refusals(fixture_build_xml(reordered, true));
    assert_string_equal(lines.data, "");
    buffer_free(&lines);
}

TEST(each_manifest_change_is_reported_once)
{
    static const struct fixture_element changed[] = {
        ROOT(1),
        {1, "uses-permission", {NAMED("INTERNET")}},
        {1, "application", {NAMED("App")}},
        {2, "activity", {NAMED("Main"), {"exported", .type = RES_VALUE_BOOLEAN, .data = 1}}},
        {3, "intent-filter", {{}}},
        {4, "action", {NAMED("EDIT")}},
        {},
    };
    struct buffer lines = get_refusals(fixture_build_xml(changed, false));
    assert_string_equal(lines.data,
                        "the manifest changes <activity> Main (<intent-filter>, exported)\n"
                        "the manifest changes <application> (name)\n"
                        "the manifest removes <service> Sync\n"
                        "the manifest removes <uses-permission> CAMERA\n"
                        "the manifest adds <uses-permission> INTERNET\n");
    buffer_free(&lines);
}

TEST(mutated_manifests_are_compared)
{
    uint64_t seed = 5;
    int different_count = 0;
    struct buffer original = fixture_build_xml(old_manifest, false);
    for (int i = 0; i < 2000; i++) {
        struct buffer lines = get_refusals(fixture_mutate_bytes(buffer_span(&original), &seed));
        different_count += lines.size != 0;
        buffer_free(&lines);
    }
    assert_in_range(different_count, 100, 1900);
    buffer_free(&original);
}

static bool is_asset_changed(struct span old_contents, bool old_stored, struct span new_contents,
                             bool new_stored)
{
    struct error error;
    struct test_apk old, new;
    assert_true(open_apk(fixture_build_xml(old_manifest, true),
                         (struct fixture_entry){"assets/a", old_contents, old_stored}, &old));
    assert_true(open_apk(fixture_build_xml(old_manifest, true),
                         (struct fixture_entry){"assets/a", new_contents, new_stored}, &new));
    assert_int_equal(old.apk.zip.entries[1].crc32, new.apk.zip.entries[1].crc32);
    struct comparison comparison;
    assert_ok(comparison_open(&old.apk, "old.apk", &new.apk, "new.apk", &comparison, &error));
    bool changes = comparison_has_changes(&comparison, ITEM_ASSET);
    comparison_close(&comparison);
    close_apk(&old);
    close_apk(&new);
    return changes;
}

TEST(entries_compare_by_their_bytes)
{
    /* They differ by the CRC-32 polynomial, and so have the same CRC. */
    struct span zeros = SPAN_OF("\0\0\0\0\0"), crc_collision = SPAN_OF("\x41\x06\x71\xDB\x01");
    assert_true(is_asset_changed(zeros, false, crc_collision, false));
    assert_true(is_asset_changed(zeros, true, crc_collision, true));
    assert_false(is_asset_changed(zeros, false, zeros, false));
    assert_false(is_asset_changed(zeros, true, zeros, false));
    assert_true(is_asset_changed(zeros, false, zeros, true));
}

RUN_TESTS(cmocka_unit_test(version_element_order_and_encoding_are_ignored),
          cmocka_unit_test(each_manifest_change_is_reported_once),
          cmocka_unit_test(mutated_manifests_are_compared),
          cmocka_unit_test(entries_compare_by_their_bytes))
