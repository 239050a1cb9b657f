#include "pack/inputs/resource_mapping.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "ipc/message.h"
#include "obfuscation_map.pb-c.h"
#include "pack/inputs/text_split.h"

#define WHITESPACE " \t"

constexpr size_t MAX_MAPPING_SIZE = 256 << 20;
constexpr int PROTOBUF_FIELD_2_TAG = 0x12; /* in every non-empty obfuscation map, and in no text */

static int compare_keys(const void *left, const void *right)
{
    const struct resource_mapping_entry *a = left, *b = right;
    if (a->id || b->id)
        return COMPARE_NUMBERS(a->id, b->id);
    int order = strcmp(a->type, b->type);
    return order ? order : strcmp(a->obfuscated_name, b->obfuscated_name);
}

static char *trim_whitespace(char *text)
{
    text += strspn(text, WHITESPACE);
    for (size_t length = strlen(text); length && strchr(WHITESPACE, text[length - 1]);)
        text[--length] = 0;
    return text;
}

static bool parse_id(const char *text, uint32_t *id)
{
    if (!text_starts_with(text, "0x") || strlen(text) != 10 ||
        strspn(text + 2, "0123456789abcdefABCDEF") != 8)
        return false;
    *id = (uint32_t)strtoul(text, nullptr, 16);
    return *id;
}

/* Splits "package.R.type.name". Returns the name, or nullptr. */
static const char *split_field_name(char *text, const char **type)
{
    char *suffix = text_split(text, ".R.");
    const char *name = suffix ? text_split(suffix, ".") : nullptr;
    *type = suffix;
    return name && *name && !strpbrk(name, WHITESPACE) ? name : nullptr;
}

/* "[ID : ]package.R.type.original -> package.R.type.obfuscated" */
static bool parse_renaming(char *original, char *obfuscated, struct resource_mapping_entry *entry)
{
    char *after_id = text_split(original, ":");
    if (after_id && !parse_id(trim_whitespace(original), &entry->id))
        return false;
    const char *type;
    entry->original_name = split_field_name(trim_whitespace(after_id ? after_id : original), &type);
    entry->obfuscated_name = split_field_name(trim_whitespace(obfuscated), &entry->type);
    return entry->original_name && entry->obfuscated_name && text_equal(type, entry->type);
}

/* "[package:]type/name", or "name" alone. */
static void parse_qualified_name(char *text, struct resource_mapping_entry *entry)
{
    char *type = text_split(text, ":");
    type = type ? type : text;
    const char *name = text_split(type, "/");
    entry->type = name ? type : "";
    entry->original_name = name ? name : type;
}

static bool parse_line(struct resource_mapping *mapping, char *line)
{
    if (!*line || *line == '#' || (text_starts_with(line, "res ") && text_ends_with(line, ":")))
        return true;
    struct resource_mapping_entry entry = {.obfuscated_name = ""};
    char *right = text_split(line, "->");
    if (right && strchr(line, '/'))
        return true; /* a renamed file or directory */
    if (right) {
        if (!parse_renaming(line, right, &entry))
            return false;
    } else {
        if (!(right = text_split(line, "=")) || !parse_id(trim_whitespace(right), &entry.id))
            return false;
        parse_qualified_name(trim_whitespace(line), &entry);
    }
    array_push(&mapping->entries, entry);
    return *entry.original_name;
}

static bool parse_text(struct resource_mapping *mapping, struct error *error)
{
    if (memchr(mapping->text.data, 0, mapping->text.size))
        return FAIL(error, ERROR_MALFORMED, "it contains a NUL byte: save it as UTF-8 text");
    char *line = (char *)text_without_bom(buffer_span(&mapping->text)).data;
    for (size_t line_number = 1; line; line_number++) {
        char *next_line = text_split_line(line);
        if (!parse_line(mapping, trim_whitespace(line)))
            return FAIL(error, ERROR_MALFORMED,
                        "line %zu is neither 'package.R.type.name -> package.R.type.name' nor "
                        "'package:type/name = 0x7f010000'",
                        line_number);
        line = next_line;
    }
    return true;
}

static bool parse_obfuscation_map(struct resource_mapping *mapping, struct error *error)
{
    Patchd__ObfuscationMap *map = mapping->message =
        message_parse(&patchd__obfuscation_map__descriptor, buffer_span(&mapping->text), error);
    if (!map)
        return FAIL_IN(error, "neither text nor aapt2's obfuscation map");
    for (size_t i = 0; map->collapsed_names && i < map->collapsed_names->n_names; i++) {
        struct resource_mapping_entry entry = {map->collapsed_names->names[i]->id,
                                               .obfuscated_name = ""};
        parse_qualified_name(map->collapsed_names->names[i]->name, &entry);
        array_push(&mapping->entries, entry);
    }
    return true;
}

static bool parse_mapping(struct resource_mapping *mapping, struct error *error)
{
    bool is_protobuf = memchr(mapping->text.data, PROTOBUF_FIELD_2_TAG, mapping->text.size);
    if (!(is_protobuf ? parse_obfuscation_map : parse_text)(mapping, error) ||
        !array_check(&mapping->entries, error))
        return false;
    array_sort(&mapping->entries, compare_keys);
    /* Removes repeated lines. */
    struct resource_mapping_entry *entries = mapping->entries.items;
    size_t count = 0;
    for (size_t i = 0; i < mapping->entries.count; i++) {
        if (!count || compare_keys(&entries[count - 1], &entries[i]))
            entries[count++] = entries[i];
        else if (!text_equal(entries[count - 1].original_name, entries[i].original_name))
            return FAIL(error, ERROR_MALFORMED,
                        "it maps both %s and %s to one resource: use aapt2's --emit-ids file",
                        entries[count - 1].original_name, entries[i].original_name);
    }
    mapping->entries.count = count;
    return count || FAIL(error, ERROR_MALFORMED, "it lists no resource name");
}

/* Returns nullptr if the resource is not listed, and fills `type` in either case. */
static struct resource_mapping_entry *find_entry(const struct resource_mapping *mapping,
                                                 const struct resource *resource,
                                                 char type[RESOURCE_NAME_SIZE])
{
    text_format(type, RESOURCE_NAME_SIZE, "%.*s", (int)resource_get_type_length(resource) - 1,
                resource_get_typed_name(resource));
    struct resource_mapping_entry key = {resource->id, type, resource_get_entry_name(resource), "",
                                         false};
    struct resource_mapping_entry *entry = array_find(&mapping->entries, &key, compare_keys);
    key.id = 0;
    return entry ? entry : array_find(&mapping->entries, &key, compare_keys);
}

static bool is_consistent(const struct resource_mapping_entry *entry,
                          const struct resource *resource, const char *type)
{
    const char *name = resource_get_entry_name(resource);
    if (*entry->type && !text_equal(entry->type, type))
        return false;
    if (*entry->obfuscated_name)
        return text_equal(entry->obfuscated_name, name);
    return resource->is_collapsed || resource->is_generated ||
           text_equal(entry->original_name, name);
}

static bool validate_table(struct resource_mapping *mapping, const struct resource_table *table,
                           struct error *error)
{
    /* An obfuscator may keep a whole type's names, which can include such names as "x". */
    bool is_type_listed[UINT8_MAX + 1] = {};
    FOR_EACH (resource, &table->resources) {
        char type[RESOURCE_NAME_SIZE];
        struct resource_mapping_entry *entry = find_entry(mapping, resource, type);
        uint8_t type_id = (uint8_t)(resource->id >> 16);
        bool needs_entry =
            resource->is_collapsed || (table->is_obfuscated && is_type_listed[type_id] &&
                                       resource_is_in_sequence(table, resource));
        if (entry ? !is_consistent(entry, resource, type) : needs_entry)
            return FAIL(error, ERROR_WRONG_BASE, "it does not list %s (0x%08" PRIx32 ")",
                        resource_get_typed_name(resource), resource->id);
        if (entry)
            entry->is_used = is_type_listed[type_id] = true;
    }
    return true;
}

/* A mapping with ids may come from an App Bundle, and then also lists the absent splits. */
static bool validate_entries(const struct resource_mapping *mapping, struct error *error)
{
    bool is_any_used = false;
    FOR_EACH (entry, &mapping->entries) {
        if (!entry->is_used && !entry->id)
            return FAIL(error, ERROR_WRONG_BASE, "the build has no %s/%s", entry->type,
                        entry->obfuscated_name);
        is_any_used |= entry->is_used;
    }
    return is_any_used || FAIL(error, ERROR_WRONG_BASE, "the build has none of its ids");
}

bool resource_mapping_open(const char *path, const struct build *build,
                           struct resource_mapping *mapping, struct error *error)
{
    *mapping = (struct resource_mapping){};
    if (!path)
        return true;
    if (!file_read(path, MAX_MAPPING_SIZE, &mapping->text, error))
        return false;
    if (!parse_mapping(mapping, error))
        return FAIL_IN(error, "%s", path);
    bool is_valid = true;
    for (size_t i = 0; is_valid && i < build->count; i++) {
        struct resource_table table;
        bool is_open = resource_table_open(&build->apks[i].zip, &table, error);
        is_valid = is_open && validate_table(mapping, &table, error);
        resource_table_close(&table);
        if (!is_open)
            return FAIL_IN(error, "%s", build->path);
    }
    return (is_valid && validate_entries(mapping, error)) ||
           FAIL_IN(error, "%s is not the resource mapping of %s", path, build->path);
}

void resource_mapping_close(struct resource_mapping *mapping)
{
    buffer_free(&mapping->text);
    message_free(mapping->message);
    array_free(&mapping->entries);
}

bool resource_mapping_apply(const struct resource_mapping *mapping, struct resource_table *table,
                            struct error *error)
{
    if (!mapping->entries.count)
        return true;
    struct buffer names = {};
    FOR_EACH (resource, &table->resources) {
        char type[RESOURCE_NAME_SIZE];
        const struct resource_mapping_entry *entry = find_entry(mapping, resource, type);
        const char *name = resource_get_entry_name(resource);
        buffer_printf(&names, "%.*s%s%c", (int)(name - resource->name), resource->name,
                      entry ? entry->original_name : name, 0);
        if (entry)
            resource->is_collapsed = resource->is_generated = false;
    }
    buffer_free(&table->names);
    table->names = names;
    table->is_obfuscated = false;
    resource_table_link_names(table);
    return buffer_check(&names, error);
}
