#include "format/zip/zip_writer.h"

#include <libdeflate.h>

#include "base/array.h"
#include "base/text.h"
#include "format/zip/zip_format.h"

constexpr int END_SIGNATURE = 0x06054B50;
constexpr int END64_SIGNATURE = 0x06064B50;
constexpr int LOCATOR64_SIGNATURE = 0x07064B50;
constexpr int VERSION_DEFLATE = 20;
constexpr int VERSION_ZIP64 = 45;
constexpr int FLAG_UTF8 = 0x800;
constexpr int DOS_DATE_1981_01_01 = 1 << 9 | 1 << 5 | 1;
constexpr int ALIGNMENT_EXTRA = 0xD935; /* apksigner's: the alignment as 16 bits, then padding */
constexpr int ALIGNMENT_EXTRA_SIZE = 6;
constexpr int PAGE_ALIGNMENT = 16384;
constexpr int MIN_PAGE_ALIGNED_SIZE = 1 << 20;
constexpr int FASTEST_LEVEL = 1;

void zip_writer_init(struct zip_writer *writer, zip_sink sink, void *context)
{
    *writer = (struct zip_writer){.sink = sink, .context = context};
}

static bool write_bytes(struct zip_writer *writer, struct span bytes, struct error *error)
{
    writer->offset += bytes.size;
    if (writer->offset >= UINT32_MAX)
        return FAIL(error, ERROR_LIMIT, "the archive would be larger than 4 GiB");
    return !bytes.size || writer->sink(writer->context, bytes, error);
}

/* Appends the fields that the local header and the central record share. */
static void append_common_fields(struct buffer *record, const struct zip_entry *entry)
{
    buffer_u16(record, VERSION_DEFLATE);
    buffer_u16(record, FLAG_UTF8);
    buffer_u16(record, entry->stored ? ZIP_STORED : ZIP_DEFLATED);
    buffer_u16(record, 0);
    buffer_u16(record, DOS_DATE_1981_01_01);
    buffer_u32(record, entry->crc32);
    buffer_u32(record, (uint32_t)entry->packed_size);
    buffer_u32(record, (uint32_t)entry->size);
    buffer_u16(record, (uint16_t)strlen(entry->name));
}

static void append_zeros(struct buffer *record, size_t count)
{
    uint8_t *zeros = buffer_extend(record, count);
    if (zeros)
        memset(zeros, 0, count);
}

static void append_local_header(struct buffer *record, const struct zip_entry *entry,
                                uint64_t offset)
{
    size_t name_size = strlen(entry->name);
    bool is_page_aligned =
        text_ends_with(entry->name, ".so") || entry->size >= MIN_PAGE_ALIGNED_SIZE;
    uint16_t alignment = is_page_aligned ? PAGE_ALIGNMENT : 4;
    uint64_t data_offset = offset + ZIP_LOCAL_SIZE + name_size;
    bool needs_padding = entry->stored && data_offset % alignment;
    uint16_t padding = (uint16_t)(-(data_offset + ALIGNMENT_EXTRA_SIZE) % alignment);

    buffer_u32(record, ZIP_LOCAL_SIGNATURE);
    append_common_fields(record, entry);
    buffer_u16(record, needs_padding ? (uint16_t)(ALIGNMENT_EXTRA_SIZE + padding) : 0);
    buffer_append(record, entry->name, name_size);
    if (needs_padding) {
        buffer_u16(record, ALIGNMENT_EXTRA);
        buffer_u16(record, (uint16_t)(sizeof alignment + padding));
        buffer_u16(record, alignment);
        append_zeros(record, padding);
    }
}

static void append_central_record(struct buffer *record, const struct zip_entry *entry,
                                  uint64_t offset)
{
    buffer_u32(record, ZIP_CENTRAL_SIGNATURE);
    buffer_u16(record, VERSION_DEFLATE);
    append_common_fields(record, entry);
    append_zeros(record, 12); /* no extra field, comment, disk or attributes */
    buffer_u32(record, (uint32_t)offset);
    buffer_append(record, entry->name, strlen(entry->name));
}

static bool write_entry(struct zip_writer *writer, const struct zip_entry *entry,
                        struct span packed, struct error *error)
{
    if (strlen(entry->name) > UINT16_MAX || entry->size >= UINT32_MAX)
        return FAIL(error, ERROR_LIMIT, "too large for an APK: %s", entry->name);
    writer->header.size = 0;
    append_local_header(&writer->header, entry, writer->offset);
    append_central_record(&writer->directory, entry, writer->offset);
    writer->entry_count++;
    return buffer_check(&writer->header, error) &&
           write_bytes(writer, buffer_span(&writer->header), error) &&
           write_bytes(writer, packed, error);
}

bool zip_writer_copy(struct zip_writer *writer, const struct zip *source,
                     const struct zip_entry *entry, struct error *error)
{
    struct span packed;
    return zip_get_packed_bytes(source, entry, &packed, error) &&
           write_entry(writer, entry, packed, error);
}

bool zip_writer_add(struct zip_writer *writer, const char *name, struct span contents, bool stored,
                    struct error *error)
{
    struct zip_entry entry = {
        .name = name,
        .crc32 = libdeflate_crc32(0, contents.data, contents.size),
        .stored = stored || !contents.size,
        .size = contents.size,
        .packed_size = contents.size,
    };
    if (entry.stored)
        return write_entry(writer, &entry, contents, error);

    if (!writer->deflater)
        writer->deflater = libdeflate_alloc_compressor(FASTEST_LEVEL);
    if (!writer->deflater)
        return FAIL_MEMORY(error);
    size_t capacity = libdeflate_deflate_compress_bound(writer->deflater, contents.size);
    AUTO_FREE uint8_t *packed = malloc(capacity);
    if (!packed)
        return FAIL_MEMORY(error);
    size_t size = libdeflate_deflate_compress(writer->deflater, contents.data, contents.size,
                                              packed, capacity);
    entry.packed_size = size;
    return write_entry(writer, &entry, (struct span){packed, size}, error);
}

static void append_zip64_end(struct buffer *tail, const struct zip_writer *writer)
{
    uint64_t directory_size = tail->size;
    buffer_u32(tail, END64_SIGNATURE);
    buffer_u64(tail, 44); /* the rest of this record */
    buffer_u16(tail, VERSION_ZIP64);
    buffer_u16(tail, VERSION_ZIP64);
    buffer_u64(tail, 0); /* disk numbers */
    buffer_u64(tail, writer->entry_count);
    buffer_u64(tail, writer->entry_count);
    buffer_u64(tail, directory_size);
    buffer_u64(tail, writer->offset);

    buffer_u32(tail, LOCATOR64_SIGNATURE);
    buffer_u32(tail, 0);
    buffer_u64(tail, writer->offset + directory_size);
    buffer_u32(tail, 1); /* disks */
}

bool zip_writer_finish(struct zip_writer *writer, struct error *error)
{
    struct buffer *tail = &writer->directory;
    size_t directory_size = tail->size;
    uint16_t count = writer->entry_count > UINT16_MAX ? UINT16_MAX : (uint16_t)writer->entry_count;
    if (count != writer->entry_count)
        append_zip64_end(tail, writer);
    buffer_u32(tail, END_SIGNATURE);
    buffer_u32(tail, 0); /* disk numbers */
    buffer_u16(tail, count);
    buffer_u16(tail, count);
    buffer_u32(tail, (uint32_t)directory_size);
    buffer_u32(tail, (uint32_t)writer->offset);
    buffer_u16(tail, 0); /* no comment */
    return buffer_check(tail, error) && write_bytes(writer, buffer_span(tail), error);
}

void zip_writer_free(struct zip_writer *writer)
{
    buffer_free(&writer->directory);
    buffer_free(&writer->header);
    libdeflate_free_compressor(writer->deflater);
    *writer = (struct zip_writer){};
}

bool zip_append_to_buffer(void *buffer, struct span bytes, struct error *error)
{
    buffer_append(buffer, bytes.data, bytes.size);
    return buffer_check(buffer, error);
}
