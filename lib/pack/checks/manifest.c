/* Flattens each manifest to sorted records, "<subject>\t<detail>", which do not depend on the order
 * of elements or on resource ids, and reports the records that only one manifest has. A subject is
 * a child of <manifest> or <application>; a detail is one of its attributes or child subtrees. */
#include <inttypes.h>

#include "base/text.h"
#include "format/apk/distribution.h"
#include "pack/checks/checks.h"
#include "pack/inputs/store_additions.h"

constexpr size_t SUBJECT_SIZE = 512;
constexpr size_t MAX_VALUE_SIZE = 128 << 10;
constexpr size_t MAX_RECORDS_SIZE = 64 << 20;

/* Starts a subject whose differences are notes and not refusals. */
#define NOTE_MARKER "~"

/* The attributes whose values in the base come from the store, and are not compared. */
struct store_overrides {
    bool extract_native_libs, min_sdk_version, locale_config;
};

typedef ARRAY_OF(const char *) string_array;

struct records {
    struct buffer text;  /* a NUL precedes each record */
    string_array sorted; /* pointers into `text` */
};

struct reader {
    struct xml xml;
    const struct resource_table *table;
    struct store_overrides overrides;
    struct buffer *text;
    char subject[SUBJECT_SIZE];
    size_t subject_depth;
    char value[MAX_VALUE_SIZE];
};

static bool is_version_attribute(struct xml_attribute attribute, const char *name)
{
    switch (attribute.id) {
    case ANDROID_VERSION_CODE:
    case ANDROID_VERSION_CODE_MAJOR:
    case ANDROID_VERSION_NAME:
    case ANDROID_REVISION_CODE:
    case ANDROID_COMPILE_SDK_VERSION:
    case ANDROID_COMPILE_SDK_VERSION_CODENAME:
        return true;
    default:
        return text_starts_with(name, "platformBuildVersion");
    }
}

static struct store_overrides find_store_overrides(const struct comparison *comparison)
{
    if (!store_additions_read(comparison->base).has_store_meta_data)
        return (struct store_overrides){};
    return (struct store_overrides){
        .extract_native_libs = true,
        .min_sdk_version = comparison->fixed->min_sdk <= comparison->base->min_sdk,
        .locale_config = !store_additions_read(comparison->fixed).locale_config_id,
    };
}

static bool is_set_by_store(struct store_overrides overrides, struct xml_attribute attribute,
                            const char *name)
{
    return apk_is_split_requirement(name) ||
           (overrides.extract_native_libs && text_equal(name, "extractNativeLibs")) ||
           (overrides.min_sdk_version && attribute.id == ANDROID_MIN_SDK_VERSION) ||
           (overrides.locale_config && text_equal(name, "localeConfig"));
}

static void append_value(struct reader *reader, struct xml_attribute attribute)
{
    const char *resource = attribute.type == RES_VALUE_REFERENCE
                               ? resource_table_get_name(reader->table, attribute.data)
                               : nullptr;
    if (resource && !text_ends_with(resource, COLLAPSED_NAME))
        buffer_printf(reader->text, "@%s", resource);
    else if (xml_get_string(&reader->xml, attribute, reader->value, sizeof reader->value))
        buffer_printf(reader->text, "'%s'", reader->value);
    else if (attribute.type == RES_VALUE_BOOLEAN)
        buffer_printf(reader->text, "%s", attribute.data ? "true" : "false");
    else
        buffer_printf(reader->text, "%u:%" PRIx32, attribute.type, attribute.data);
}

static void start_record(struct reader *reader)
{
    buffer_printf(reader->text, "%c%s\t", 0, reader->subject);
}

static void start_subject(struct reader *reader, const struct xml_element *element)
{
    xml_get_string(&reader->xml, xml_find(&reader->xml, element, ANDROID_NAME), reader->value,
                   sizeof reader->value);
    bool named = *reader->value && !text_equal(element->name, "application");
    enum meta_data_class class = apk_classify_meta_data(&reader->xml, element);
    bool is_note = class == META_DATA_CHANNEL || class == META_DATA_BUILD_ID;
    text_format(reader->subject, sizeof reader->subject, "%s<%s>%s%s", is_note ? NOTE_MARKER : "",
                element->name, named ? " " : "", named ? reader->value : "");
    text_make_printable(reader->subject);
    reader->subject_depth = element->depth;
    /* A store adds <uses-sdk> to a split that has none, to set minSdkVersion. */
    if (!reader->overrides.min_sdk_version || !text_equal(element->name, "uses-sdk"))
        start_record(reader);
}

static void read_element(struct reader *reader, const struct xml_element *element, bool is_subject)
{
    if (is_subject) {
        start_subject(reader, element);
    } else {
        if (element->depth == reader->subject_depth + 1)
            start_record(reader);
        buffer_printf(reader->text, "<%s>=%zu ", element->name, element->depth);
    }
    for (size_t i = 0; i < element->attribute_count && reader->text->size < MAX_RECORDS_SIZE; i++) {
        struct xml_attribute attribute = xml_get_attribute(&reader->xml, element, i);
        char name[XML_NAME_SIZE];
        string_pool_get(&reader->xml.strings, attribute.name, name, sizeof name);
        if ((!element->depth && is_version_attribute(attribute, name)) ||
            is_set_by_store(reader->overrides, attribute, name))
            continue;
        if (is_subject)
            start_record(reader);
        if (*name)
            buffer_printf(reader->text, "%s=", name);
        else
            buffer_printf(reader->text, "0x%08" PRIx32 "=", attribute.id);
        append_value(reader, attribute);
    }
}

static bool read_elements(struct reader *reader, const struct apk *apk, struct error *error)
{
    if (!xml_open(buffer_span(&apk->manifest), &reader->xml, error))
        return false;
    bool in_application = false;
    for (struct xml_element element; xml_next(&reader->xml, &element);) {
        if (element.depth == 1)
            in_application = text_equal(element.name, "application");
        bool is_subject = element.depth <= (in_application ? 2 : 1);
        if (!is_subject || apk_classify_meta_data(&reader->xml, &element) != META_DATA_STORE)
            read_element(reader, &element, is_subject);
        if (reader->text->size >= MAX_RECORDS_SIZE)
            return FAIL(error, ERROR_LIMIT, APK_MANIFEST " holds more than %zu MiB of text",
                        MAX_RECORDS_SIZE >> 20);
    }
    return buffer_check(reader->text, error);
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool read_records(const struct apk *apk, const struct resource_table *table,
                         struct store_overrides overrides, struct records *records,
                         struct error *error)
{
    AUTO_FREE struct reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return FAIL_MEMORY(error);
    reader->table = table;
    reader->overrides = overrides;
    reader->text = &records->text;
    if (!read_elements(reader, apk, error))
        return false;
    for (size_t offset = 1; offset < records->text.size;) {
        const char *record = (const char *)records->text.data + offset;
        array_push(&records->sorted, record);
        offset += strlen(record) + 1;
    }
    array_sort(&records->sorted, compare_strings);
    return array_check(&records->sorted, error);
}

static bool has_record(const struct records *records, const char *record)
{
    return array_find(&records->sorted, &record, compare_strings);
}

static void append_missing(const struct records *from, const struct records *other,
                           string_array *missing)
{
    FOR_EACH (record, &from->sorted)
        if (!has_record(other, *record))
            array_push(missing, *record);
}

/* Reports the subject of the first difference, and returns how many differences are about it. */
static size_t report_subject(const char *const *differences, size_t count,
                             const struct records *old, struct diagnostics *diagnostics)
{
    size_t prefix = strcspn(*differences, "\t") + 1;
    char details[ERROR_MESSAGE_SIZE] = "";
    size_t index = 0;
    for (; index < count && strncmp(differences[index], *differences, prefix) == 0; index++) {
        const char *detail = differences[index] + prefix;
        size_t length = strcspn(detail, "=");
        if (!index || strncmp(differences[index - 1] + prefix, detail, length + 1) != 0)
            text_append(details, sizeof details, "%s%.*s", index ? ", " : "", (int)length, detail);
    }
    int subject_length = (int)prefix - 1;
    if (text_starts_with(*differences, NOTE_MARKER))
        diagnostics_add(diagnostics, DIAGNOSTIC_NOTE,
                        "%.*s differs, and each device keeps its installed value",
                        subject_length - 1, *differences + 1);
    else if ((*differences)[prefix])
        diagnostics_add(diagnostics, REFUSAL_MANIFEST, "the manifest changes %.*s (%s)",
                        subject_length, *differences, details);
    else
        diagnostics_add(diagnostics, REFUSAL_MANIFEST, "the manifest %s %.*s",
                        has_record(old, *differences) ? "removes" : "adds", subject_length,
                        *differences);
    return index;
}

static bool report_differences(const struct records *old, const struct records *new,
                               struct diagnostics *diagnostics, struct error *error)
{
    AUTO_FREE string_array differences = {};
    append_missing(old, new, &differences);
    append_missing(new, old, &differences);
    array_sort(&differences, compare_strings);
    size_t count = differences.count;
    for (size_t i = 0; i < count;)
        i += report_subject(&differences.items[i], count - i, old, diagnostics);
    /* NOTE_MARKER sorts after the '<' of the other subjects. */
    if (count && !text_starts_with(differences.items[0], NOTE_MARKER))
        diagnostics_add(
            diagnostics, DIAGNOSTIC_NOTE,
            "Android goes on reading the installed manifest: only an app update changes it");
    return array_check(&differences, error);
}

static void free_records(struct records *records)
{
    buffer_free(&records->text);
    array_free(&records->sorted);
}

bool check_manifest(const struct comparison *comparison, struct diagnostics *diagnostics,
                    struct error *error)
{
    if (!comparison_has_changes(comparison, ITEM_MANIFEST))
        return true;
    CLEANUP(free_records) struct records old = {}, new = {};
    struct store_overrides overrides = find_store_overrides(comparison);
    return read_records(comparison->base, &comparison->old_table, overrides, &old, error) &&
           read_records(comparison->fixed, &comparison->new_table, overrides, &new, error) &&
           report_differences(&old, &new, diagnostics, error);
}
