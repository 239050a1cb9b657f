#include "format/zip/zip.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <stdckdint.h>
#include <stdlib.h>

#include "base/cursor.h"
#include "base/text.h"
#include "base/zip_end.h"
#include "format/zip/zip_format.h"

constexpr int ZIP64_EXTRA = 1;
constexpr int MAX_DEFLATE_RATIO = 1032;

/* Like Android, checks the structure of each UTF-8 sequence (up to six bytes) but not its value. */
static bool is_valid_name(struct span name)
{
    for (struct cursor rest = cursor_at(name, 0); cursor_left(&rest);) {
        unsigned lead = cursor_u8(&rest);
        if (!lead || (lead & 0xC0) == 0x80 || lead >= 0xFE)
            return false;
        for (unsigned bit = 0x40; lead >= 0x80 && (lead & bit); bit >>= 1)
            if ((cursor_u8(&rest) & 0xC0) != 0x80)
                return false;
    }
    return true;
}

/* Replaces each field that is UINT32_MAX with its value from the zip64 extra field. */
static bool read_zip64(struct span extras, struct zip_entry *entry)
{
    uint64_t *fields[] = {&entry->size, &entry->packed_size, &entry->header_offset};
    struct cursor values = {};
    for (struct cursor rest = cursor_at(extras, 0); cursor_left(&rest) && !values.size;) {
        uint16_t id = cursor_u16(&rest);
        struct span data = cursor_take(&rest, cursor_u16(&rest));
        if (id == ZIP64_EXTRA)
            values = cursor_at(data, 0);
    }
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (*fields[i] == UINT32_MAX)
            *fields[i] = cursor_u64(&values);
    return !values.failed;
}

/* Parses one central directory record. Copies the name to `*names` and advances that pointer. */
static bool read_entry(struct cursor *directory, struct zip_entry *entry, char **names,
                       struct error *error)
{
    uint32_t signature = cursor_u32(directory);
    cursor_skip(directory, 6);
    entry->method = cursor_u16(directory);
    cursor_skip(directory, 4);
    entry->stored = entry->method == ZIP_STORED;
    entry->crc32 = cursor_u32(directory);
    entry->packed_size = cursor_u32(directory);
    entry->size = cursor_u32(directory);
    uint16_t name_size = cursor_u16(directory);
    uint16_t extras_size = cursor_u16(directory);
    uint16_t comment_size = cursor_u16(directory);
    cursor_skip(directory, 8);
    entry->header_offset = cursor_u32(directory);
    struct span name = cursor_take(directory, name_size);
    struct span extras = cursor_take(directory, extras_size);
    cursor_skip(directory, comment_size);
    if (directory->failed || signature != ZIP_CENTRAL_SIGNATURE || !read_zip64(extras, entry))
        return FAIL(error, ERROR_MALFORMED, "the zip's central directory is damaged");

    entry->name = memcpy(*names, name.data, name.size);
    (*names)[name.size] = 0;
    *names += name.size + 1;
    if (!is_valid_name(name))
        return FAIL(error, ERROR_MALFORMED, "the name of the entry '%s' is not UTF-8 text",
                    entry->name);
    return true;
}

/* Subtracts the entry's packed size from `unclaimed_size`, which starts at the file size. This
 * rejects zip bombs whose entries overlap. */
static bool check_sizes(const struct zip_entry *entry, uint64_t *unclaimed_size,
                        struct error *error)
{
    bool is_possible = entry->stored ? entry->size == entry->packed_size
                                     : entry->size / MAX_DEFLATE_RATIO <= entry->packed_size;
    if (!is_possible || entry->packed_size > *unclaimed_size)
        return FAIL(error, ERROR_MALFORMED, "the zip gives %s an impossible size", entry->name);
    *unclaimed_size -= entry->packed_size;
    return true;
}

/* Android installs an APK with any method number. Its signature verifier and libziparchive's stream
 * reader inflate whatever is not ZIP_STORED, while AssetManager maps whatever is not ZIP_DEFLATED.
 * So such an entry may hold either form, and its CRC determines which. */
static void detect_stored_entry(const struct zip *zip, struct zip_entry *entry)
{
    struct span packed;
    struct error ignored; /* reported when the entry is read */
    if (!entry->stored && entry->method != ZIP_DEFLATED && entry->size == entry->packed_size &&
        zip_get_packed_bytes(zip, entry, &packed, &ignored))
        entry->stored = libdeflate_crc32(0, packed.data, packed.size) == entry->crc32;
}

static int compare_entry_names(const void *a, const void *b)
{
    return strcmp(((const struct zip_entry *)a)->name, ((const struct zip_entry *)b)->name);
}

static bool read_directory(struct zip *zip, const struct zip_end *end, struct error *error)
{
    /* One allocation holds the entries and then their names, which need less than the directory. */
    size_t declared_count = (size_t)end->entry_count;
    size_t size;
    if (!ckd_mul(&size, end->entry_count, sizeof *zip->entries) &&
        !ckd_add(&size, size, end->directory.size + 1))
        zip->entries = malloc(size);
    if (!zip->entries)
        return FAIL_MEMORY(error);
    char *names = (char *)(zip->entries + declared_count);
    struct cursor directory = cursor_at(end->directory, 0);
    uint64_t unclaimed_size = zip->bytes.size;
    for (size_t i = 0; i < declared_count; i++) {
        struct zip_entry *entry = &zip->entries[zip->count];
        if (!read_entry(&directory, entry, &names, error) ||
            !check_sizes(entry, &unclaimed_size, error))
            return false;
        detect_stored_entry(zip, entry);
        zip->count += !text_ends_with(entry->name, "/");
    }
    qsort(zip->entries, zip->count, sizeof *zip->entries, compare_entry_names);
    for (size_t i = 1; i < zip->count; i++)
        if (text_equal(zip->entries[i - 1].name, zip->entries[i].name))
            return FAIL(error, ERROR_MALFORMED, "the zip holds %s twice, which Android refuses",
                        zip->entries[i].name);
    return true;
}

bool zip_open(struct span bytes, struct zip *zip, struct error *error)
{
    *zip = (struct zip){.bytes = bytes};
    struct zip_end end;
    if (zip_end_find(bytes, &end, error) && read_directory(zip, &end, error))
        return true;
    zip_close(zip);
    return false;
}

void zip_close(struct zip *zip)
{
    free(zip->entries);
    *zip = (struct zip){};
}

const struct zip_entry *zip_find(const struct zip *zip, const char *name)
{
    struct zip_entry key = {.name = name};
    return zip->count ? bsearch(&key, zip->entries, zip->count, sizeof key, compare_entry_names)
                      : nullptr;
}

bool zip_get_packed_bytes(const struct zip *zip, const struct zip_entry *entry, struct span *packed,
                          struct error *error)
{
    /* Skips the local sizes and CRC, which are zero if the entry has a data descriptor. */
    struct cursor local = cursor_at(zip->bytes, entry->header_offset);
    uint32_t signature = cursor_u32(&local);
    cursor_skip(&local, 22);
    uint16_t name_size = cursor_u16(&local);
    uint16_t extras_size = cursor_u16(&local);
    struct span name = cursor_take(&local, name_size);
    cursor_skip(&local, extras_size);
    *packed = cursor_take(&local, entry->packed_size);
    if (local.failed || signature != ZIP_LOCAL_SIGNATURE ||
        !span_equal(name, (struct span){(const uint8_t *)entry->name, strlen(entry->name)}))
        return FAIL(error, ERROR_MALFORMED, "%s is not where the zip's directory says",
                    entry->name);
    return true;
}

static bool inflate_entry(const struct zip_entry *entry, struct span packed, uint8_t *output,
                          struct error *error)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater)
        return FAIL_MEMORY(error);
    enum libdeflate_result result = libdeflate_deflate_decompress(
        inflater, packed.data, packed.size, output, (size_t)entry->size, nullptr);
    libdeflate_free_decompressor(inflater);
    if (result != LIBDEFLATE_SUCCESS && entry->method != ZIP_DEFLATED)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "%s is compressed by method %u, and Android reads only deflate", entry->name,
                    entry->method);
    return result == LIBDEFLATE_SUCCESS ||
           FAIL(error, ERROR_MALFORMED, "%s is damaged: it does not inflate", entry->name);
}

static bool check_size_limit(const struct zip_entry *entry, struct error *error)
{
    return entry->size <= MAX_ENTRY_SIZE ||
           FAIL(error, ERROR_LIMIT, "%s has %" PRIu64 " bytes; the limit is %d MiB", entry->name,
                entry->size, MAX_ENTRY_SIZE >> 20);
}

bool zip_extract_to(const struct zip *zip, const struct zip_entry *entry, uint8_t *output,
                    struct error *error)
{
    struct span packed;
    if (!check_size_limit(entry, error) || !zip_get_packed_bytes(zip, entry, &packed, error))
        return false;
    if (entry->size && entry->stored)
        memcpy(output, packed.data, packed.size);
    else if (entry->size && !inflate_entry(entry, packed, output, error))
        return false;
    return libdeflate_crc32(0, output, (size_t)entry->size) == entry->crc32 ||
           FAIL(error, ERROR_MALFORMED, "%s is damaged: its CRC does not match", entry->name);
}

bool zip_extract(const struct zip *zip, const struct zip_entry *entry, struct buffer *output,
                 struct error *error)
{
    if (!check_size_limit(entry, error))
        return false;
    uint8_t *bytes = buffer_extend(output, (size_t)entry->size);
    return bytes ? zip_extract_to(zip, entry, bytes, error) : FAIL_MEMORY(error);
}
