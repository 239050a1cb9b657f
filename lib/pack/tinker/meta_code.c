/* Parses dex_meta.txt and so_meta.txt, which have one line of comma-separated fields per file. */

#include "base/text.h"
#include "pack/tinker/builder.h"

#define DEX_META "assets/dex_meta.txt"
#define LIBRARY_META "assets/so_meta.txt"

constexpr int MAX_CLASSES_DEX = 1024;
constexpr size_t ENTRY_NAME_SIZE = 1024;

enum dex_meta_field {
    DEX_META_NAME,
    DEX_META_DIRECTORY,
    DEX_META_DALVIK_MD5,
    DEX_META_MD5,
    DEX_META_DIFF_MD5,
    DEX_META_OLD_CRC,
    DEX_META_NEW_CRC,
    DEX_META_MODE,
    DEX_META_FIELD_COUNT
};
enum library_meta_field {
    LIBRARY_NAME,
    LIBRARY_DIRECTORY,
    LIBRARY_MD5,
    LIBRARY_OLD_CRC,
    LIBRARY_DIFF_MD5,
    LIBRARY_FIELD_COUNT
};

/* Returns `joined`. A truncated result is still too long to be a staged path or an entry name. */
static const char *join_path(const char *directory, const char *name, char joined[ENTRY_NAME_SIZE])
{
    text_format(joined, ENTRY_NAME_SIZE, "%s%s%s", directory, *directory ? "/" : "", name);
    return joined;
}

/* Returns 1 for classes.dex, N for classesN.dex (at most MAX_CLASSES_DEX + 1), and otherwise 0. */
static unsigned parse_dex_number(const char *name)
{
    if (text_equal(name, "classes.dex"))
        return 1;
    if (!text_starts_with(name, "classes") || name[7] < '1' || name[7] > '9')
        return 0;
    char *end;
    unsigned long number = strtoul(name + 7, &end, 10);
    return number > 1 && text_equal(end, ".dex") ? (unsigned)min_size(number, MAX_CLASSES_DEX + 1)
                                                 : 0;
}

/* The dex files of tinker_classN.apk. `present` is indexed by dex number, with 0 for test.dex. */
struct multidex {
    struct builder_file *file;
    bool present[MAX_CLASSES_DEX + 2];
    struct builder_entry *test_dex;
};

static struct builder_entry *add_dex(struct tinker_builder *builder, struct builder_file *file,
                                     char **fields, struct error *error)
{
    Patchd__TinkerEntry__Method method = PATCHD__TINKER_ENTRY__METHOD__METHOD_DXDIFF;
    if (text_equal(fields[DEX_META_OLD_CRC], "0"))
        method = PATCHD__TINKER_ENTRY__METHOD__METHOD_FROM_PAYLOAD;
    else if (text_equal(fields[DEX_META_DIFF_MD5], "0"))
        method = PATCHD__TINKER_ENTRY__METHOD__METHOD_FROM_BASE;
    char source[ENTRY_NAME_SIZE];
    struct builder_entry *entry = tinker_add_entry(
        builder, file, method, join_path(fields[DEX_META_DIRECTORY], fields[DEX_META_NAME], source),
        fields[DEX_META_OLD_CRC], error);
    if (entry)
        entry->md5 = fields[DEX_META_MD5];
    return entry;
}

/* `number` is 0 for the test dex. */
static bool add_to_multidex(struct tinker_builder *builder, struct multidex *multidex,
                            unsigned number, char **fields, struct error *error)
{
    if (number > MAX_CLASSES_DEX)
        return FAIL(error, ERROR_LIMIT, "%s is past classes%d.dex", fields[DEX_META_NAME],
                    MAX_CLASSES_DEX);
    if (multidex->present[number])
        return FAIL(error, ERROR_MALFORMED, "it lists %s twice", fields[DEX_META_NAME]);
    multidex->present[number] = true;
    if (!multidex->file)
        multidex->file = tinker_add_file(builder, PATCHD__TINKER_FILE__KIND__KIND_CODE,
                                         MAX_CLASSES_DEX + 1, "dex/tinker_classN.apk", error);
    struct builder_entry *entry =
        multidex->file ? add_dex(builder, multidex->file, fields, error) : nullptr;
    if (!entry)
        return false;
    multidex->file->message.archive = true;
    entry->message.name = fields[DEX_META_NAME];
    if (!number)
        multidex->test_dex = entry;
    return true;
}

/* Adds a dex outside tinker_classN.apk. A name without the .dex suffix is a zip that holds it. */
static bool add_separate_dex(struct tinker_builder *builder, char **fields, struct error *error)
{
    bool nested = !text_ends_with(fields[DEX_META_NAME], ".dex");
    bool needs_jar = !nested && text_equal(fields[DEX_META_MODE], "jar");
    char path[ENTRY_NAME_SIZE];
    text_format(path, sizeof path, "dex/%s%s", fields[DEX_META_NAME], needs_jar ? ".jar" : "");
    struct builder_file *file =
        tinker_add_file(builder, PATCHD__TINKER_FILE__KIND__KIND_CODE, 1, path, error);
    struct builder_entry *entry = file ? add_dex(builder, file, fields, error) : nullptr;
    if (!entry)
        return false;
    bool is_diff = entry->message.method == PATCHD__TINKER_ENTRY__METHOD__METHOD_DXDIFF;
    entry->message.nested = nested && is_diff;
    entry->md5_is_nested = nested && !is_diff;
    file->message.archive = needs_jar || entry->message.nested;
    if (file->message.archive)
        entry->message.name = DEX_IN_JAR;
    return true;
}

static bool read_dex_line(struct tinker_builder *builder, struct multidex *multidex, char **fields,
                          struct error *error)
{
    const char *name = fields[DEX_META_NAME];
    if (!text_equal(fields[DEX_META_MODE], "raw") && !text_equal(fields[DEX_META_MODE], "jar"))
        return FAIL(error, ERROR_MALFORMED, "the mode '%s' is neither raw nor jar",
                    fields[DEX_META_MODE]);
    if (strchr(name, '/'))
        return FAIL(error, ERROR_MALFORMED, "'%s' is not a plain file name", name);
    unsigned number = parse_dex_number(name);
    if (number || text_starts_with(name, "test.dex"))
        return add_to_multidex(builder, multidex, number, fields, error);
    return add_separate_dex(builder, fields, error);
}

/* Ascending size: entries are written in order, so the device writes the others while it rebuilds
 * the largest. */
static int compare_entry_sizes(const void *a, const void *b)
{
    const struct builder_entry *first = *(const struct builder_entry *const *)a;
    const struct builder_entry *second = *(const struct builder_entry *const *)b;
    if (first->estimated_size != second->estimated_size)
        return first->estimated_size < second->estimated_size ? -1 : 1;
    return strcmp(first->message.name, second->message.name);
}

/* Checks that dex numbers have no gap, gives test.dex the next number, and sorts the entries. */
static bool finish_multidex(struct tinker_builder *builder, struct multidex *multidex,
                            struct error *error)
{
    if (!multidex->test_dex)
        return tinker_report_check(builder, TINKER_CHECK_TEST_FILES, error,
                                   "the patch has code but no test.dex");
    Patchd__TinkerFile *file = &multidex->file->message;
    size_t count = file->n_entries;
    for (size_t number = 1; number < count; number++)
        if (!multidex->present[number])
            return FAIL(error, ERROR_MALFORMED,
                        "dex file number %zu is missing, and Android reads none past a gap",
                        number);
    char *name = tinker_builder_allocate(builder, ENTRY_NAME_SIZE, error);
    if (!name)
        return false;
    text_format(name, ENTRY_NAME_SIZE, "classes%.0zu.dex", count > 1 ? count : 0);
    multidex->test_dex->message.name = name;
    qsort(file->entries, count, sizeof(void *), compare_entry_sizes);
    return true;
}

bool tinker_read_dex_meta(struct tinker_builder *builder, struct error *error)
{
    char *text;
    if (!tinker_read_text(builder, DEX_META, &text, error))
        return false;
    struct multidex multidex = {};
    size_t initial_file_count = builder->file_count;
    bool ok = true;
    for (char *line, *fields[DEX_META_FIELD_COUNT]; ok && (line = tinker_take_line(&text));)
        ok = !tinker_split_fields(line, ',', fields, DEX_META_FIELD_COUNT) ||
             read_dex_line(builder, &multidex, fields, error);
    ok = ok &&
         (builder->file_count == initial_file_count || finish_multidex(builder, &multidex, error));
    return ok || FAIL_IN(error, DEX_META);
}

static bool read_library_line(struct tinker_builder *builder, char **fields, struct error *error)
{
    char source[ENTRY_NAME_SIZE];
    char path[ENTRY_NAME_SIZE];
    join_path("lib", join_path(fields[LIBRARY_DIRECTORY], fields[LIBRARY_NAME], source), path);
    struct builder_file *file =
        tinker_add_file(builder, PATCHD__TINKER_FILE__KIND__KIND_LIBRARY, 1, path, error);
    Patchd__TinkerEntry__Method method = text_equal(fields[LIBRARY_DIFF_MD5], "0")
                                             ? PATCHD__TINKER_ENTRY__METHOD__METHOD_FROM_PAYLOAD
                                             : PATCHD__TINKER_ENTRY__METHOD__METHOD_BSDIFF;
    struct builder_entry *entry =
        file ? tinker_add_entry(builder, file, method, source, fields[LIBRARY_OLD_CRC], error)
             : nullptr;
    if (entry)
        entry->md5 = fields[LIBRARY_MD5];
    return entry;
}

bool tinker_read_library_meta(struct tinker_builder *builder, struct error *error)
{
    char *text;
    if (!tinker_read_text(builder, LIBRARY_META, &text, error))
        return false;
    for (char *line, *fields[LIBRARY_FIELD_COUNT]; (line = tinker_take_line(&text));)
        if (tinker_split_fields(line, ',', fields, LIBRARY_FIELD_COUNT) &&
            !read_library_line(builder, fields, error))
            return FAIL_IN(error, LIBRARY_META);
    return true;
}
