#include "pack/tinker/builder.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

constexpr int MAX_TEXT_SIZE = 32 << 20;

void *tinker_builder_allocate(struct tinker_builder *builder, size_t size, struct error *error)
{
    void *memory = calloc(1, size + 1);
    if (memory && array_push(&builder->allocations, memory))
        return memory;
    free(memory);
    error_set(error, ERROR_SYSTEM, "out of memory");
    return nullptr;
}

void tinker_builder_free(struct tinker_builder *builder)
{
    FOR_EACH (memory, &builder->allocations)
        free(*memory);
    array_free(&builder->allocations);
    array_free(&builder->entries);
    zip_close(&builder->inputs.patch);
}

bool tinker_report_check(struct tinker_builder *builder, enum tinker_check check,
                         struct error *error, const char *format, ...)
{
    char message[ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    text_make_printable(message);
    return builder->on_failed_check(builder->context, check, message, error);
}

bool tinker_read_text(struct tinker_builder *builder, const char *name, char **text,
                      struct error *error)
{
    *text = nullptr;
    const struct zip_entry *entry = zip_find(&builder->inputs.patch, name);
    if (!entry)
        return true;
    if (entry->size > MAX_TEXT_SIZE)
        return FAIL(error, ERROR_LIMIT, "%s is larger than %d MiB", name, MAX_TEXT_SIZE >> 20);
    *text = tinker_builder_allocate(builder, (size_t)entry->size + 1, error);
    if (!*text || !zip_extract_to(&builder->inputs.patch, entry, (uint8_t *)*text, error))
        return false;
    return strlen(*text) == entry->size || FAIL(error, ERROR_MALFORMED, "%s is not text", name);
}

char *tinker_take_line(char **text)
{
    return *text && **text ? strsep(text, "\n") : nullptr;
}

static char *trim_whitespace(char *text)
{
    while (*text && (unsigned char)*text <= ' ')
        text++;
    for (size_t end = strlen(text); end && (unsigned char)text[end - 1] <= ' ';)
        text[--end] = 0;
    return text;
}

bool tinker_split_fields(char *line, char separator, char **fields, size_t count)
{
    for (size_t i = 0; i + 1 < count; i++) {
        fields[i] = trim_whitespace(strsep(&line, (char[]){separator, 0}));
        if (!line)
            return false;
    }
    fields[count - 1] = trim_whitespace(line);
    return true;
}

static bool check_path(const struct tinker_builder *builder, const char *path, struct error *error)
{
    if (!name_is_staged_path(path))
        return FAIL(error, ERROR_MALFORMED, "'%s' is not a plain path inside the patch directory",
                    path);
    if (builder->file_count == MAX_OUTPUTS)
        return FAIL(error, ERROR_LIMIT, "the patch has more than %d files", MAX_OUTPUTS);
    for (size_t i = 0; i < builder->file_count; i++)
        if (text_equal(builder->files[i]->path, path))
            return FAIL(error, ERROR_MALFORMED, "the patch names %s twice", path);
    return true;
}

struct builder_file *tinker_add_file(struct tinker_builder *builder, Patchd__TinkerFile__Kind kind,
                                     size_t max_entries, const char *path, struct error *error)
{
    struct builder_file *file = nullptr;
    if (check_path(builder, path, error))
        file = tinker_builder_allocate(builder, sizeof *file + max_entries * sizeof(void *), error);
    if (!file)
        return nullptr;
    patchd__tinker_file__init(&file->message);
    file->message.kind = kind;
    file->message.entries = (Patchd__TinkerEntry **)(file + 1);
    text_format(file->path, sizeof file->path, "%s", path);
    return builder->files[builder->file_count++] = file;
}

bool tinker_check_base_entry(const struct tinker_builder *builder, const char *name,
                             const char *crc, struct error *error)
{
    const struct zip_entry *entry = zip_find(builder->inputs.base, name);
    uint64_t expected_crc;
    if (!entry || !apk_entry_is_content(entry))
        return FAIL(error, ERROR_WRONG_BASE,
                    "the patch was built against another APK: this base has no %s", name);
    if (crc && (!text_to_number(crc, UINT32_MAX, &expected_crc) || expected_crc != entry->crc32))
        return FAIL(error, ERROR_WRONG_BASE,
                    "the patch was built against another APK: it expects a %s with the CRC %s, and "
                    "this base's has %" PRIu32,
                    name, crc, entry->crc32);
    return true;
}

struct builder_entry *tinker_add_entry(struct tinker_builder *builder, struct builder_file *file,
                                       Patchd__TinkerEntry__Method method, const char *source,
                                       const char *base_crc, struct error *error)
{
    bool from_base = method != PATCHD__TINKER_ENTRY__METHOD__METHOD_FROM_PAYLOAD;
    const struct zip_entry *patch_entry = zip_find(&builder->inputs.patch, source);
    if (method == PATCHD__TINKER_ENTRY__METHOD__METHOD_FROM_BASE) {
        patch_entry = nullptr;
    } else if (!patch_entry) {
        error_set(error, ERROR_MALFORMED, "it lists %s, which the patch does not hold", source);
        return nullptr;
    }
    if (from_base && !tinker_check_base_entry(builder, source, base_crc, error))
        return nullptr;
    struct builder_entry *entry = tinker_builder_allocate(builder, sizeof *entry, error);
    if (!entry)
        return nullptr;
    const struct zip_entry *source_entry =
        from_base ? zip_find(builder->inputs.base, source) : patch_entry;
    entry->estimated_size = source_entry->size;
    patchd__tinker_entry__init(&entry->message);
    entry->message.method = method;
    entry->message.source = (char *)source_entry->name;
    file->message.entries[file->message.n_entries++] = &entry->message;
    file->message.payload_size += patch_entry ? patch_entry->packed_size : 0;
    array_push(&builder->entries, entry);
    return entry;
}
