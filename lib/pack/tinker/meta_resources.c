/* Parses res_meta.txt: a line that describes resources.arsc, then lists that each start with a line
 * "TITLE:COUNT". */
#include <regex.h>

#include "base/text.h"
#include "pack/tinker/builder.h"

#define RESOURCE_META "assets/res_meta.txt"
#define TEST_ASSET "assets/only_use_to_test_tinker_resource.txt"

constexpr int MAX_PATTERNS = 256;
constexpr int MAX_PATTERN_SIZE = 256;
constexpr int MAX_DOUBLINGS = 4;
constexpr int MAX_LARGE_FILES = 1024;

enum entry_flag {
    MATCHED = 1,  /* base entry: matches a pattern */
    DROPPED = 2,  /* base entry: deleted or replaced */
    REBUILT = 4,  /* patch entry: a bsdiff against the base entry */
    VERBATIM = 8, /* patch entry: the new contents */
    STORED = 16,  /* patch entry: must be uncompressed in resources.apk */
};

struct resource_parser {
    struct tinker_builder *builder;
    struct builder_file *file;
    uint8_t *base_flags, *patch_flags;
    size_t pattern_count;
};

/* Adds flags to the entry `name`. Returns all its flags, or 0 if there is no such entry. */
static uint8_t add_flags(const struct zip *zip, uint8_t *flags, const char *name, uint8_t added)
{
    const struct zip_entry *entry = zip_find(zip, name);
    return entry ? flags[entry - zip->entries] |= added : 0;
}

static uint8_t add_base_flags(struct resource_parser *parser, const char *name, uint8_t added)
{
    return add_flags(parser->builder->inputs.base, parser->base_flags, name, added);
}

static uint8_t add_patch_flags(struct resource_parser *parser, const char *name, uint8_t added)
{
    return add_flags(&parser->builder->inputs.patch, parser->patch_flags, name, added);
}

/* Rejects escapes and repetition counts, where POSIX and Java syntax differ. Also bounds regcomp's
 * memory, which each + and each anchor can double by duplicating a subexpression. */
static bool is_supported_pattern(const char *pattern)
{
    size_t doublings = 0;
    for (const char *position = pattern; (position = strpbrk(position, "+^$")); position++)
        doublings++;
    return doublings <= MAX_DOUBLINGS && !strstr(pattern, ")+") && !strpbrk(pattern, "\\{");
}

/* Like Tinker, converts `pattern` to a regular expression by replacing only ".", "*" and "?", so
 * other regular expression syntax takes effect too. */
static bool read_pattern(struct resource_parser *parser, char *pattern, struct error *error)
{
    if (parser->pattern_count++ == MAX_PATTERNS || strlen(pattern) > MAX_PATTERN_SIZE)
        return FAIL(error, ERROR_LIMIT, "the limit is %d patterns of %d bytes each", MAX_PATTERNS,
                    MAX_PATTERN_SIZE);
    char expression[2 * MAX_PATTERN_SIZE + sizeof "^()$"] = "^(";
    for (const char *position = pattern; *position; position++)
        text_append(expression, sizeof expression, "%s%c",
                    *position == '.'   ? "\\"
                    : *position == '*' ? "."
                                       : "",
                    *position == '?' ? '.' : *position);
    text_append(expression, sizeof expression, ")$");
    regex_t regex;
    if (!is_supported_pattern(pattern) || regcomp(&regex, expression, REG_EXTENDED | REG_NOSUB))
        return FAIL(error, ERROR_UNSUPPORTED,
                    "cannot follow the pattern '%s': write it with * and ? alone", pattern);
    const struct zip *base = parser->builder->inputs.base;
    for (size_t i = 0; i < base->count; i++)
        if (!strstr(base->entries[i].name, "../") &&
            !regexec(&regex, base->entries[i].name, 0, nullptr, 0))
            parser->base_flags[i] |= MATCHED;
    regfree(&regex);
    return true;
}

static bool read_diff_line(struct resource_parser *parser, char *line, struct error *error)
{
    char *fields[3];
    if (!tinker_split_fields(line, ',', fields, COUNT_OF(fields)))
        return FAIL(error, ERROR_MALFORMED, "the line for %s lacks its MD5 or its CRC", line);
    if (parser->file->message.n_entries == MAX_LARGE_FILES)
        return FAIL(error, ERROR_LIMIT, "more than %d resources are diffs: raise largeModSize",
                    MAX_LARGE_FILES);
    if (add_patch_flags(parser, fields[0], 0) & REBUILT)
        return FAIL(error, ERROR_MALFORMED, "it lists %s twice", fields[0]);
    struct builder_entry *entry =
        tinker_add_entry(parser->builder, parser->file, PATCHD__TINKER_ENTRY__METHOD__METHOD_BSDIFF,
                         fields[0], nullptr, error);
    if (!entry)
        return false;
    entry->message.name = entry->message.source;
    entry->md5 = fields[1];
    add_base_flags(parser, fields[0], DROPPED);
    return add_patch_flags(parser, fields[0], REBUILT);
}

static bool read_verbatim_line(struct resource_parser *parser, char *name, struct error *error)
{
    add_base_flags(parser, name, DROPPED);
    return add_patch_flags(parser, name, VERBATIM) ||
           FAIL(error, ERROR_MALFORMED, "it lists %s, which the patch does not hold", name);
}

static bool read_line(struct resource_parser *parser, const char *title, char *line,
                      struct error *error)
{
    if (text_equal(title, "pattern"))
        return read_pattern(parser, line, error);
    if (text_starts_with(line, "/") || strstr(line, "../"))
        return FAIL(error, ERROR_MALFORMED, "'%s' is not a plain path inside the APK", line);
    if (text_equal(title, "large modify"))
        return read_diff_line(parser, line, error);
    if (text_equal(title, "add") || text_equal(title, "modify"))
        return read_verbatim_line(parser, line, error);
    if (text_equal(title, "delete"))
        add_base_flags(parser, line, DROPPED);
    else if (text_equal(title, "store"))
        add_patch_flags(parser, line, STORED);
    else
        return FAIL(error, ERROR_UNSUPPORTED, "this release does not know the list '%s'", title);
    return true;
}

static bool read_lists(struct resource_parser *parser, char *text, struct error *error)
{
    for (char *line, *heading[2]; (line = tinker_take_line(&text));) {
        uint64_t count;
        if (!*line)
            continue;
        if (!tinker_split_fields(line, ':', heading, 2) ||
            !text_to_number(heading[1], UINT32_MAX, &count))
            return FAIL(error, ERROR_MALFORMED, "'%s' does not start a list", line);
        while (count--) {
            if (!(line = tinker_take_line(&text)))
                return FAIL(error, ERROR_MALFORMED, "the list '%s' is cut short", heading[0]);
            if (!read_line(parser, heading[0], line, error))
                return false;
        }
    }
    return true;
}

static void set_bit(ProtobufCBinaryData *bits, size_t index)
{
    bits->data[index / 8] |= (uint8_t)(1 << index % 8);
    bits->len = index / 8 + 1;
}

/* Converts the flags to the recipe's bit sets. `kept` indexes only the base's content entries. */
static bool fill_bit_sets(struct resource_parser *parser, struct error *error)
{
    struct tinker_builder *builder = parser->builder;
    const struct zip *base = builder->inputs.base;
    const struct zip *patch = &builder->inputs.patch;
    Patchd__TinkerFile *file = &parser->file->message;
    if (!(file->from_base.data = tinker_builder_allocate(builder, base->count / 8 + 1, error)) ||
        !(file->from_payload.data =
              tinker_builder_allocate(builder, patch->count / 8 + 1, error)) ||
        !(file->extracted.data = tinker_builder_allocate(builder, patch->count / 8 + 1, error)))
        return false;
    for (size_t i = 0, content_index = 0; i < base->count; i++) {
        if (!apk_entry_is_content(&base->entries[i]))
            continue;
        if (parser->base_flags[i] == MATCHED || text_equal(base->entries[i].name, APK_MANIFEST))
            set_bit(&file->from_base, content_index);
        content_index++;
    }
    for (size_t i = 0; i < patch->count; i++) {
        uint8_t flags = parser->patch_flags[i];
        const char *name = patch->entries[i].name;
        if ((flags & VERBATIM && flags & REBUILT) ||
            (flags & (VERBATIM | REBUILT) && text_equal(name, APK_MANIFEST)))
            return FAIL(error, ERROR_MALFORMED, "%s would be in resources.apk twice", name);
        if (flags & VERBATIM) {
            set_bit(flags & STORED ? &file->extracted : &file->from_payload, i);
            file->payload_size += patch->entries[i].packed_size;
        }
    }
    return true;
}

/* Verifies the MD5 of resources.arsc, the only resource entry that Tinker's loader checks. */
static bool check_resource_table(struct resource_parser *parser, const char *md5,
                                 struct error *error)
{
    Patchd__TinkerEntry table = PATCHD__TINKER_ENTRY__INIT;
    table.source = APK_RESOURCE_TABLE;
    uint8_t flags = add_patch_flags(parser, APK_RESOURCE_TABLE, 0);
    if (flags & REBUILT)
        table.method = PATCHD__TINKER_ENTRY__METHOD__METHOD_BSDIFF;
    else if (flags & VERBATIM)
        table.method = PATCHD__TINKER_ENTRY__METHOD__METHOD_FROM_PAYLOAD;
    else if (add_base_flags(parser, APK_RESOURCE_TABLE, 0) == MATCHED)
        table.method = PATCHD__TINKER_ENTRY__METHOD__METHOD_FROM_BASE;
    else
        return FAIL(error, ERROR_MALFORMED, "it leaves out " APK_RESOURCE_TABLE);
    return tinker_verify_entry(&parser->builder->inputs, &(struct builder_entry){table, .md5 = md5},
                               error);
}

static bool read_resources(struct tinker_builder *builder, char *text, struct error *error)
{
    char *line = tinker_take_line(&text);
    char *fields[3];
    if (line && text_ends_with(line, "\r"))
        return FAIL(error, ERROR_MALFORMED,
                    "its lines end in CR LF, which Tinker's loader misreads");
    if (!line || !tinker_split_fields(line, ',', fields, COUNT_OF(fields)))
        return FAIL(error, ERROR_MALFORMED, "its first line does not describe " APK_RESOURCE_TABLE);
    struct resource_parser parser = {.builder = builder};
    if (!tinker_check_base_entry(builder, APK_RESOURCE_TABLE, fields[1], error) ||
        !(parser.base_flags =
              tinker_builder_allocate(builder, builder->inputs.base->count, error)) ||
        !(parser.patch_flags =
              tinker_builder_allocate(builder, builder->inputs.patch.count, error)) ||
        !(parser.file = tinker_add_file(builder, PATCHD__TINKER_FILE__KIND__KIND_RESOURCES,
                                        MAX_LARGE_FILES, "res/resources.apk", error)))
        return false;
    parser.file->message.archive = true;
    if (!read_lists(&parser, text, error) || !fill_bit_sets(&parser, error) ||
        !check_resource_table(&parser, fields[2], error))
        return false;
    return add_patch_flags(&parser, TEST_ASSET, 0) & VERBATIM ||
           tinker_report_check(builder, TINKER_CHECK_TEST_FILES, error,
                               "the resources lack " TEST_ASSET);
}

bool tinker_read_resource_meta(struct tinker_builder *builder, struct error *error)
{
    char *text;
    return tinker_read_text(builder, RESOURCE_META, &text, error) &&
           (!text || read_resources(builder, text, error) || FAIL_IN(error, RESOURCE_META));
}
