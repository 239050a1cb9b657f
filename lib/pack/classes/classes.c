#include "pack/classes/classes.h"

#include <libdeflate.h>

#include "base/text.h"
#include "pack/inputs/entry_names.h"

static bool add_file(struct classes *classes, const char *name, struct span bytes,
                     uint32_t header_offset, bool is_fix, struct error *error)
{
    struct class_file *file = malloc(sizeof *file);
    if (!file)
        return FAIL_MEMORY(error);
    *file = (struct class_file){
        .next = classes->files, .name = name, .is_fix = is_fix, .position = classes->file_count++};
    classes->files = file;
    if (!dex_open(bytes, header_offset, &file->dex, error))
        return false;
    for (uint32_t i = 0; i < dex_get_count(&file->dex, DEX_CLASS_DEFS); i++) {
        struct class_entry entry = {
            dex_get_type_text(&file->dex, dex_get_class(&file->dex, i).type), file, i};
        if (*entry.descriptor != 'L')
            return FAIL(error, ERROR_MALFORMED, "the dex file is damaged: a class has no name");
        array_push(&classes->entries, entry);
    }
    return array_check(&classes->entries, error);
}

bool classes_add(struct classes *classes, const char *name, struct buffer *contents, bool is_fix,
                 struct error *error)
{
    constexpr int MAX_CONTAINER_FILES = 256;
    size_t first = classes->file_count;
    bool ok = add_file(classes, name, buffer_span(contents), 0, is_fix, error);
    while (ok && classes->files->dex.next_header)
        ok = classes->file_count - first < MAX_CONTAINER_FILES
                 ? add_file(classes, name, buffer_span(contents), classes->files->dex.next_header,
                            is_fix, error)
                 : FAIL(error, ERROR_LIMIT, "it contains more than %d dex files",
                        MAX_CONTAINER_FILES);
    if (classes->file_count > first)
        classes->files->storage = *contents;
    else
        buffer_free(contents);
    *contents = (struct buffer){};
    return ok || FAIL_IN(error, "%s", name);
}

bool classes_add_loose(struct classes *classes, const char *path, struct buffer *contents,
                       struct error *error)
{
    const uint8_t *bytes = contents->data;
    if (!classes_add(classes, path, contents, true, error))
        return false;
    size_t checksummed_size = load_u32(bytes + DEX_FILE_SIZE_OFFSET) - DEX_SIGNATURE_OFFSET;
    return libdeflate_adler32(1, bytes + DEX_SIGNATURE_OFFSET, checksummed_size) ==
               load_u32(bytes + DEX_CHECKSUM_OFFSET) ||
           FAIL(error, ERROR_MALFORMED, "%s is damaged: its checksum does not match", path);
}

bool classes_add_copy(struct classes *classes, const char *path, struct span bytes,
                      struct error *error)
{
    if (span_starts_with(bytes, SPAN_OF("PK\3\4")))
        return FAIL(error, ERROR_MALFORMED,
                    "%s is a zip, a jar or an APK, not a dex file: unzip it, or give it as --fixed",
                    path);
    struct buffer contents = {};
    buffer_append(&contents, bytes.data, bytes.size);
    return (buffer_check(&contents, error) || FAIL_IN(error, "%s", path)) &&
           classes_add_loose(classes, path, &contents, error);
}

bool classes_add_entry(struct classes *classes, const char *base_path, const struct zip *zip,
                       const struct zip_entry *entry, struct error *error)
{
    CLEANUP(buffer_free) struct buffer contents = {};
    return (zip_extract(zip, entry, &contents, error) &&
            classes_add(classes, entry->name, &contents, false, error)) ||
           FAIL_IN(error, "%s: in the base", base_path);
}

static int compare_entries(const void *left, const void *right)
{
    const struct class_entry *a = left, *b = right;
    int order = strcmp(a->descriptor, b->descriptor);
    return order ? order : COMPARE_NUMBERS(a->file->position, b->file->position);
}

void classes_sort(struct classes *classes)
{
    array_sort(&classes->entries, compare_entries);
}

void classes_free(struct classes *classes)
{
    while (classes->files) {
        struct class_file *file = classes->files;
        classes->files = file->next;
        buffer_free(&file->storage);
        free(file);
    }
    array_free(&classes->entries);
}

size_t classes_get_count(const struct classes *classes)
{
    return classes->entries.count;
}

const struct class_entry *classes_get_entry(const struct classes *classes, size_t index)
{
    return &classes->entries.items[index];
}

static const struct class_entry *find_entry(const struct classes *classes, const char *descriptor,
                                            bool in_base)
{
    size_t low = 0;
    for (size_t high = classes->entries.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(classes_get_entry(classes, middle)->descriptor, descriptor) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < classes->entries.count; low++) {
        const struct class_entry *entry = classes_get_entry(classes, low);
        if (!text_equal(entry->descriptor, descriptor))
            break;
        if (!in_base || !entry->file->is_fix)
            return entry;
    }
    return nullptr;
}

const struct class_entry *classes_find(const struct classes *classes, const char *descriptor)
{
    return find_entry(classes, descriptor, false);
}

const struct class_entry *classes_find_in_base(const struct classes *classes,
                                               const char *descriptor)
{
    return find_entry(classes, descriptor, true);
}

const char *descriptor_format_name(const char *descriptor, char name[CLASS_NAME_SIZE])
{
    descriptor += *descriptor == 'L';
    text_format(name, CLASS_NAME_SIZE, "%.*s", (int)strcspn(descriptor, ";"), descriptor);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
    return name;
}

const char *dex_get_string_text(const struct dex *dex, uint32_t index)
{
    const uint8_t *text = dex_get_string(dex, index).data;
    return text ? (const char *)text : "";
}

const char *dex_get_type_text(const struct dex *dex, uint32_t index)
{
    const uint8_t *text = dex_get_type(dex, index).data;
    return text ? (const char *)text : "";
}

bool classes_add_apk(struct classes *classes, const char *base_path, const struct apk *apk,
                     struct error *error)
{
    for (size_t number = 1;; number++) {
        char name[DEX_ENTRY_NAME_SIZE];
        const struct zip_entry *entry = zip_find(&apk->zip, format_dex_entry_name(number, name));
        if (!entry)
            return true;
        if (!classes_add_entry(classes, base_path, &apk->zip, entry, error))
            return false;
    }
}

bool classes_add_build(struct classes *classes, const struct build *base, struct error *error)
{
    for (size_t i = 0; i < base->count; i++)
        if (!classes_add_apk(classes, base->path, &base->apks[i], error))
            return false;
    classes_sort(classes);
    return true;
}

size_t descriptor_get_package_length(const char *descriptor)
{
    const char *slash = strrchr(descriptor, '/');
    return slash ? (size_t)(slash - descriptor) + 1 : *descriptor == 'L';
}

bool descriptor_has_same_package(const char *a, const char *b)
{
    return descriptor_get_package_length(a) == descriptor_get_package_length(b) &&
           strncmp(a, b, descriptor_get_package_length(a)) == 0;
}

struct dex_class class_get_definition(const struct class_entry *class)
{
    return dex_get_class(&class->file->dex, class->index);
}

const char *class_get_superclass(const struct class_entry *class)
{
    return dex_get_type_text(&class->file->dex, class_get_definition(class).superclass);
}

struct dex_members class_get_members(const struct class_entry *class)
{
    return dex_open_members(class->file->dex.bytes, class_get_definition(class).data_offset);
}

const char *class_get_supertype(const struct class_entry *class, uint32_t index)
{
    if (!index)
        return class_get_superclass(class);
    const struct dex *dex = &class->file->dex;
    struct dex_type_list interfaces =
        dex_get_type_list(dex, class_get_definition(class).interfaces_offset);
    return index <= interfaces.count
               ? dex_get_type_text(dex, dex_get_type_list_entry(interfaces, index - 1))
               : nullptr;
}

bool class_fail_malformed(const struct class_entry *class, struct error *error)
{
    char name[CLASS_NAME_SIZE];
    return FAIL(error, ERROR_MALFORMED, "%s: the class %s is damaged", class->file->name,
                descriptor_format_name(class->descriptor, name));
}
