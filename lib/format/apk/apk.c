#include "format/apk/apk.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <sodium.h>

#include "base/text.h"
#include "format/apk/xml.h"

/* Replaces `error` if an entry identifies `zip` as a format that is often mistaken for an APK. */
static void diagnose_archive_type(const struct zip *zip, struct error *error)
{
    static const struct {
        const char *entry, *description;
    } formats[] = {
        {"BundleConfig.pb", "an Android App Bundle (AAB), not an APK: use the APKs that devices "
                            "install, from `bundletool build-apks` or the store"},
        {"toc.pb", "an APK set (.apks), not an APK: unzip it, and use the directory of APKs"},
        {"classes.jar", "an Android library (AAR), not an APK"},
        {"assets/package_meta.txt", "a Tinker patch, not an app's APK"},
    };
    bool has_manifest = zip_find(zip, APK_MANIFEST);
    for (size_t i = 0; !has_manifest && i < zip->count; i++)
        if (text_ends_with(zip->entries[i].name, ".apk"))
            error_set(error, ERROR_MALFORMED,
                      "this is a zip with APKs in it, not an APK: unzip it");
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (zip_find(zip, formats[i].entry))
            error_set(error, ERROR_MALFORMED, "this is %s", formats[i].description);
}

/* Replaces `error` if the magic of `bytes` identifies a known format other than zip. */
static void diagnose_file_type(struct span bytes, struct error *error)
{
    static const struct {
        const char *magic, *description;
    } formats[] = {
        {"dex\n", "a dex file"},
        {"\177ELF", "a native library"},
        {"PATCHD\r\n", "a bundle or a signed command"},
        {"untrusted comment:", "a key or a signature"},
    };
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (span_starts_with(
                bytes, (struct span){(const uint8_t *)formats[i].magic, strlen(formats[i].magic)}))
            error_set(error, ERROR_MALFORMED, "this is %s, not an APK", formats[i].description);
}

static void read_class_name(const struct apk *apk, const struct xml *xml,
                            struct xml_attribute attribute, char name[CLASS_NAME_SIZE])
{
    char declared_name[CLASS_NAME_SIZE];
    xml_get_string(xml, attribute, declared_name, sizeof declared_name);
    if (*declared_name == '.')
        text_format(name, CLASS_NAME_SIZE, "%s%s", apk->package, declared_name);
    else if (*declared_name && !strchr(declared_name, '.'))
        text_format(name, CLASS_NAME_SIZE, "%s.%s", apk->package, declared_name);
    else
        text_format(name, CLASS_NAME_SIZE, "%s", declared_name);
}

static void read_application(struct apk *apk, const struct xml *xml,
                             const struct xml_element *element)
{
    read_class_name(apk, xml, xml_find(xml, element, ANDROID_NAME), apk->application_class);
    read_class_name(apk, xml, xml_find(xml, element, ANDROID_APP_COMPONENT_FACTORY),
                    apk->component_factory);
    apk->direct_boot_aware = xml_get_integer(xml_find(xml, element, ANDROID_DIRECT_BOOT_AWARE));
    apk->defaults_to_device_protected =
        xml_get_integer(xml_find(xml, element, ANDROID_DEFAULT_TO_DEVICE_PROTECTED_STORAGE));
}

static bool read_root(struct apk *apk, struct xml *xml, struct error *error)
{
    struct xml_element root;
    if (!xml_next(xml, &root) || !text_equal(root.name, "manifest"))
        return FAIL(error, ERROR_MALFORMED, "it has no <manifest> element");
    xml_get_string(xml, xml_find_named(xml, &root, "package"), apk->package, sizeof apk->package);
    if (!name_is_package(apk->package))
        return FAIL(error, ERROR_MALFORMED, "'%s' is not a package name", apk->package);
    struct xml_attribute split = xml_find_named(xml, &root, "split");
    if (split.type && (!xml_get_string(xml, split, apk->split, sizeof apk->split) ||
                       (*apk->split && !name_is_package(apk->split))))
        return FAIL(error, ERROR_MALFORMED, "'%s' is not a split's name", apk->split);
    apk->isolated_splits = xml_get_integer(xml_find(xml, &root, ANDROID_ISOLATED_SPLITS));
    uint64_t major = xml_get_integer(xml_find(xml, &root, ANDROID_VERSION_CODE_MAJOR));
    apk->version_code = major << 32 | xml_get_integer(xml_find(xml, &root, ANDROID_VERSION_CODE));
    return true;
}

static bool parse_manifest(struct apk *apk, struct error *error)
{
    struct xml xml;
    if (!xml_open(buffer_span(&apk->manifest), &xml, error) || !read_root(apk, &xml, error))
        return false;
    for (struct xml_element element; xml_next(&xml, &element);) {
        if (element.depth == 1 && text_equal(element.name, "application"))
            read_application(apk, &xml, &element);
        else if (element.depth == 1 && text_equal(element.name, "uses-sdk"))
            apk->min_sdk = xml_get_integer(xml_find(&xml, &element, ANDROID_MIN_SDK_VERSION));
    }
    return xml_check(&xml, error);
}

static bool read_manifest(struct apk *apk, struct error *error)
{
    const struct zip_entry *entry = zip_find(&apk->zip, APK_MANIFEST);
    if (!entry)
        return FAIL(error, ERROR_MALFORMED,
                    "this is a plain zip, not an APK: it has no " APK_MANIFEST);
    if (entry->size > MAX_APK_MANIFEST_SIZE)
        return FAIL(error, ERROR_LIMIT, APK_MANIFEST " has %" PRIu64 " bytes; the limit is %d MiB",
                    entry->size, MAX_APK_MANIFEST_SIZE >> 20);
    return zip_extract(&apk->zip, entry, &apk->manifest, error) &&
           (parse_manifest(apk, error) || FAIL_IN(error, APK_MANIFEST));
}

bool apk_open(struct span bytes, struct apk *apk, struct error *error)
{
    *apk = (struct apk){};
    if (!zip_open(bytes, &apk->zip, error)) {
        diagnose_file_type(bytes, error);
        return false;
    }
    if (read_manifest(apk, error))
        return true;
    diagnose_archive_type(&apk->zip, error);
    apk_close(apk);
    return false;
}

void apk_close(struct apk *apk)
{
    zip_close(&apk->zip);
    buffer_free(&apk->manifest);
}

static bool format_value(const struct xml *xml, struct xml_attribute value, char *text,
                         size_t capacity)
{
    if (value.type == RES_VALUE_BOOLEAN)
        return text_format(text, capacity, "%s", value.data ? "true" : "false");
    if (value.type >= RES_VALUE_FIRST_INTEGER && value.type <= RES_VALUE_LAST_INTEGER)
        return text_format(text, capacity, "%" PRId32, (int32_t)value.data);
    return xml_get_string(xml, value, text, capacity);
}

bool apk_get_meta_data(const struct apk *apk, const char *name, char *value, size_t capacity)
{
    *value = 0;
    struct xml xml;
    struct error ignored; /* apk_open has read the same bytes */
    xml_open(buffer_span(&apk->manifest), &xml, &ignored);
    bool in_application = false;
    for (struct xml_element element; xml_next(&xml, &element);) {
        if (element.depth == 1)
            in_application = text_equal(element.name, "application");
        if (!in_application || element.depth != 2 || !text_equal(element.name, "meta-data"))
            continue;
        char element_name[CLASS_NAME_SIZE];
        xml_get_string(&xml, xml_find(&xml, &element, ANDROID_NAME), element_name,
                       sizeof element_name);
        if (text_equal(element_name, name))
            return format_value(&xml, xml_find(&xml, &element, ANDROID_VALUE), value, capacity);
    }
    return false;
}

bool apk_entry_is_content(const struct zip_entry *entry)
{
    static const char *const signature_files[] = {
        "MANIFEST.MF", "*.SF", "*.RSA", "*.DSA", "*.EC", "SIG-*",
    };
    if (!text_starts_with(entry->name, "META-INF/"))
        return !text_equal(entry->name, "stamp-cert-sha256");
    const char *name = entry->name + strlen("META-INF/");
    if (strchr(name, '/'))
        return true;
    for (size_t i = 0; i < COUNT_OF(signature_files); i++)
        if (fnmatch(signature_files[i], name, FNM_CASEFOLD) == 0)
            return false;
    return entry->size != 0;
}

void apk_compute_identity(const struct apk *apk, uint8_t identity[APK_IDENTITY_SIZE])
{
    crypto_generichash_state state;
    crypto_generichash_init(&state, nullptr, 0, APK_IDENTITY_SIZE);
    for (size_t i = 0; i < apk->zip.count; i++) {
        const struct zip_entry *entry = &apk->zip.entries[i];
        if (!apk_entry_is_content(entry))
            continue;
        uint8_t crc_and_size[12];
        store_u32(crc_and_size, entry->crc32);
        store_u64(crc_and_size + 4, entry->size);
        crypto_generichash_update(&state, (const uint8_t *)entry->name, strlen(entry->name) + 1);
        crypto_generichash_update(&state, crc_and_size, sizeof crc_and_size);
    }
    crypto_generichash_final(&state, identity, APK_IDENTITY_SIZE);
}
