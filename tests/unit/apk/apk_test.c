#include "unit.h"

#include "apk/fixture.h"
#include "format/apk/apk.h"

#define NUMBER(value) .type = RES_VALUE_FIRST_INTEGER, .data = (value)
#define NAMED(name) {"name", ANDROID_NAME, .text = (name)}
#define REPEAT_10(text) text text text text text text text text text text

/* Some names are blank, as shrinkers leave them. */
static const struct fixture_element manifest[] = {
    {0,
     "manifest",
     {{"", ANDROID_VERSION_CODE, NUMBER(412)},
      {"", ANDROID_VERSION_CODE_MAJOR, NUMBER(1)},
      {"package", .text = "com.example.mail"},
      {"split", .text = "config.de"}}},
    {1, "uses-sdk", {{"", ANDROID_MIN_SDK_VERSION, NUMBER(26)}}},
    {1,
     "application",
     {NAMED(".App"),
      {"", ANDROID_APP_COMPONENT_FACTORY, .text = "org.Factory"},
      {"", ANDROID_DIRECT_BOOT_AWARE, .type = RES_VALUE_BOOLEAN, .data = UINT32_MAX}}},
    {2, "activity", {NAMED("Main")}},
    {3, "meta-data", {NAMED("ID"), {"", ANDROID_VALUE, .text = "the activity's"}}},
    {2, "meta-data", {NAMED("ID"), {"", ANDROID_VALUE, NUMBER(77)}}},
    {2, "meta-data", {NAMED("long"), {"", ANDROID_VALUE, .text = REPEAT_10(REPEAT_10("ab"))}}},
    {0},
};

/* Returns a zip of the manifest `xml` and `extra_entry`. */
static struct buffer make_apk(struct span xml, struct fixture_entry extra_entry)
{
    return fixture_build_zip((struct fixture_entry[]){{APK_MANIFEST, xml, true}, extra_entry, {0}});
}

/* Frees `bytes`. */
static bool try_open_apk(struct buffer bytes, struct error *error)
{
    struct apk apk;
    bool ok = apk_open(buffer_span(&bytes), &apk, error);
    char value[8];
    if (ok) {
        assert_true(name_is_package(apk.package));
        apk_get_meta_data(&apk, "ID", value, sizeof value);
    }
    apk_close(&apk);
    buffer_free(&bytes);
    return ok;
}

TEST(the_manifest_is_read_in_both_encodings)
{
    for (int utf8 = 0; utf8 < 2; utf8++) {
        struct error error;
        struct buffer xml = fixture_build_xml(manifest, utf8);
        struct buffer bytes = make_apk(buffer_span(&xml), (struct fixture_entry){});
        struct apk apk;
        assert_ok(apk_open(buffer_span(&bytes), &apk, &error));
        assert_string_equal(apk.package, "com.example.mail");
        assert_string_equal(apk.split, "config.de");
        assert_true(apk.version_code == (UINT64_C(1) << 32) + 412);
        assert_int_equal(apk.min_sdk, 26);
        assert_string_equal(apk.application_class, "com.example.mail.App");
        assert_string_equal(apk.component_factory, "org.Factory");
        assert_true(apk.direct_boot_aware && !apk.defaults_to_device_protected);

        char value[201];
        assert_true(apk_get_meta_data(&apk, "ID", value, sizeof value));
        assert_string_equal(value, "77");
        assert_true(apk_get_meta_data(&apk, "long", value, sizeof value));
        assert_string_equal(value, REPEAT_10(REPEAT_10("ab")));
        assert_false(apk_get_meta_data(&apk, "long", value, sizeof value - 1));
        assert_false(apk_get_meta_data(&apk, "absent", value, sizeof value));
        apk_close(&apk);
        buffer_free(&bytes);
        buffer_free(&xml);
    }
}

TEST(utf16_is_converted_to_utf8)
{
    char text[16];
    assert_true(res_convert_utf16(SPAN_OF("a\0\xE9\0\xE5\x65\x3D\xD8\x00\xDE\0\0b\0"), text, 11));
    assert_string_equal(text, "a\xC3\xA9\xE6\x97\xA5\xF0\x9F\x98\x80");
    assert_false(res_convert_utf16(SPAN_OF("\xE5\x65"), text, 3));
}

TEST(errors_name_other_file_types)
{
    static const char *const cases[][2] = {
        {"BundleConfig.pb", "App Bundle (AAB)"},
        {"toc.pb", "APK set"},
        {"classes.jar", "(AAR)"},
        {"assets/package_meta.txt", "Tinker patch"},
        {"notes.txt", "plain zip"},
        {APK_MANIFEST, "not compiled (binary) XML"},
    };
    struct error error;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct fixture_entry entries[] = {{cases[i][0], SPAN_OF("<manifest/>"), false}, {0}};
        assert_error(try_open_apk(fixture_build_zip(entries), &error), ERROR_MALFORMED,
                     cases[i][1]);
    }
    struct apk apk;
    assert_error(apk_open(SPAN_OF("dex\n035"), &apk, &error), ERROR_MALFORMED, "a dex file");
    assert_error(apk_open(SPAN_OF(""), &apk, &error), ERROR_MALFORMED, "not a zip");
}

TEST(names_with_path_traversal_are_refused)
{
    static const struct fixture_element manifests[][2] = {
        {{0, "manifest", {{"package", .text = "../etc"}}}},
        {{0, "manifest", {{"package", .text = "a.b"}, {"split", .text = "../etc"}}}},
    };
    for (size_t i = 0; i < COUNT_OF(manifests); i++) {
        struct error error;
        struct buffer xml = fixture_build_xml(manifests[i], true);
        assert_error(try_open_apk(make_apk(buffer_span(&xml), (struct fixture_entry){}), &error),
                     ERROR_MALFORMED, "'../etc' is not a");
        buffer_free(&xml);
    }
}

static uint64_t compute_identity_with_entry(const char *name, struct span contents, bool stored)
{
    struct error error;
    struct buffer xml = fixture_build_xml(manifest, true);
    struct buffer bytes =
        make_apk(buffer_span(&xml), (struct fixture_entry){name, contents, stored});
    struct apk apk;
    uint8_t identity[APK_IDENTITY_SIZE];
    assert_ok(apk_open(buffer_span(&bytes), &apk, &error));
    apk_compute_identity(&apk, identity);
    apk_close(&apk);
    buffer_free(&bytes);
    buffer_free(&xml);
    return load_u64(identity);
}

TEST(the_identity_depends_only_on_content_entries)
{
    uint64_t manifest_only = compute_identity_with_entry(nullptr, SPAN_OF(""), true);
    static const char *const ignored[] = {
        "META-INF/MANIFEST.MF", "META-INF/CERT.SF", "META-INF/cert.rsa", "META-INF/A.EC",
        "META-INF/A.DSA",       "META-INF/SIG-A",   "stamp-cert-sha256",
    };
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        assert_true(compute_identity_with_entry(ignored[i], SPAN_OF("x"), true) == manifest_only);
    assert_true(compute_identity_with_entry("META-INF/channel_store", SPAN_OF(""), true) ==
                manifest_only);

    assert_true(compute_identity_with_entry("META-INF/library.version", SPAN_OF("1"), true) !=
                manifest_only);
    assert_true(compute_identity_with_entry("META-INF/services/a.RSA", SPAN_OF(""), true) !=
                manifest_only);
    uint64_t with_asset = compute_identity_with_entry("assets/a", SPAN_OF("x"), true);
    assert_true(compute_identity_with_entry("assets/a", SPAN_OF("x"), false) == with_asset);
    assert_true(compute_identity_with_entry("assets/a", SPAN_OF("y"), true) != with_asset);
    assert_true(compute_identity_with_entry("assets/b", SPAN_OF("x"), true) != with_asset);
}

TEST(mutated_manifests_are_read_or_refused)
{
    uint64_t seed = 3;
    for (int utf8 = 0; utf8 < 2; utf8++) {
        struct error error;
        struct buffer original = fixture_build_xml(manifest, utf8);
        int accepted_count = 0;
        for (int i = 0; i < 10000; i++) {
            struct buffer xml = fixture_mutate_bytes(buffer_span(&original), &seed);
            if (try_open_apk(make_apk(buffer_span(&xml), (struct fixture_entry){}), &error))
                accepted_count++;
            else
                assert_int_equal(error.code, ERROR_MALFORMED);
            buffer_free(&xml);
        }
        assert_in_range(accepted_count, 500, 9500);
        buffer_free(&original);
    }
}

RUN_TESTS(cmocka_unit_test(the_manifest_is_read_in_both_encodings),
          cmocka_unit_test(utf16_is_converted_to_utf8),
          cmocka_unit_test(errors_name_other_file_types),
          cmocka_unit_test(names_with_path_traversal_are_refused),
          cmocka_unit_test(the_identity_depends_only_on_content_entries),
          cmocka_unit_test(mutated_manifests_are_read_or_refused))
