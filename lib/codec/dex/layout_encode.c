#include "codec/dex/encode.h"
#include "codec/dex/layout.h"

/* For a larger dex the SHA-1 is stored, because computing it would slow the decoder. */
constexpr size_t MAX_SIZE_TO_HASH = 256 * 1024;

/* Writes each section's rank among those of `predicted` that remain. Overwrites its order. */
static void write_order(const struct dex_layout *layout, struct dex_layout *predicted,
                        struct buffer *stream)
{
    for (size_t position = 0; position < layout->section_count; position++) {
        uint8_t *remaining = predicted->order + position;
        uint8_t rank = 0;
        while (remaining[rank] != layout->order[position])
            rank++;
        buffer_u8(stream, rank);
        memmove(remaining + 1, remaining, rank);
    }
}

static void write_offsets(const struct dex_layout *layout, const struct file_index *old,
                          struct buffer *stream)
{
    uint32_t corrections[DEX_SECTION_COUNT];
    for (size_t position = 0; position < layout->section_count; position++)
        corrections[position] = encode_zigzag(layout->sections[layout->order[position]].offset -
                                              layout_predict_offset(layout, old, position));
    write_sparse_list(stream, corrections, layout->section_count);
}

/* If `section` of `new` equals `derived`, apart from a header's checksum and signature, adds its
 * range to `covered` and returns true. */
static bool cover_if_equal(const struct dex *new, enum dex_section section, struct span derived,
                           range_array *covered)
{
    uint32_t offset = new->sections[section].offset;
    struct cursor cursor = cursor_at(new->bytes, offset);
    struct span actual = cursor_take(&cursor, derived.size);
    size_t tail = section == DEX_HEADER ? DEX_FILE_SIZE_OFFSET : DEX_CHECKSUM_OFFSET;
    if (cursor.failed || memcmp(actual.data, derived.data, DEX_CHECKSUM_OFFSET) != 0 ||
        memcmp(actual.data + tail, derived.data + tail, derived.size - tail) != 0)
        return false;
    array_push(covered, (struct range){offset, offset + (uint32_t)derived.size});
    return true;
}

/* Writes the signature and the checksum unless they are derived. Returns the flags for that. */
static unsigned write_checksums(struct span dex, struct buffer *stream)
{
    unsigned flags = 0;
    uint8_t signature[DEX_SIGNATURE_SIZE];
    if (dex.size <= MAX_SIZE_TO_HASH) {
        dex_compute_signature(dex, signature);
        if (memcmp(signature, dex.data + DEX_SIGNATURE_OFFSET, sizeof signature) == 0)
            flags |= LAYOUT_SIGNATURE_DERIVED;
    }
    if (!flags)
        buffer_append(stream, dex.data + DEX_SIGNATURE_OFFSET, sizeof signature);
    if (dex_compute_checksum(dex) == load_u32(dex.data + DEX_CHECKSUM_OFFSET))
        return flags | LAYOUT_CHECKSUM_DERIVED;
    buffer_append(stream, dex.data + DEX_CHECKSUM_OFFSET, sizeof(uint32_t));
    return flags;
}

void layout_write(const struct dex *new, const struct file_index *old, struct buffer *streams,
                  range_array *covered)
{
    struct buffer *stream = &streams[STREAM_LAYOUT];
    unsigned flags = dex_get_count(new, DEX_HIDDEN_API) ? LAYOUT_HIDDEN_API : 0;
    struct dex_layout layout = {
        .version = new->version,
        .end = new->next_header ? new->next_header : (uint32_t)new->bytes.size,
        .file_size = (uint32_t)new->bytes.size,
    };
    memcpy(layout.sections, new->sections, sizeof layout.sections);
    layout.sections[DEX_HIDDEN_API].count = flags == LAYOUT_HIDDEN_API;

    struct dex_layout predicted = layout;
    layout_sort_sections(&predicted, &old->dex);
    layout_sort_sections(&layout, new);
    if (memcmp(layout.order, predicted.order, layout.section_count) != 0)
        flags |= LAYOUT_REORDERED;

    uint8_t bytes[DEX_MAX_MAP_SIZE];
    dex_write_map(&layout, bytes);
    if (cover_if_equal(new, DEX_MAP_LIST, (struct span){bytes, dex_get_map_size(&layout)}, covered))
        flags |= LAYOUT_MAP_DERIVED;
    dex_write_header(&layout, bytes);
    struct span header = {bytes, dex_get_header_size(&layout)};
    if (cover_if_equal(new, DEX_HEADER, header, covered)) {
        struct span dex = {new->bytes.data + new->header_offset, layout.end - new->header_offset};
        flags |= LAYOUT_HEADER_DERIVED | write_checksums(dex, &streams[STREAM_SIGNATURES]);
    }

    buffer_u8(stream, (uint8_t)flags);
    write_difference(stream, new->version - old->dex.version);
    if (new->version >= DEX_CONTAINER_VERSION)
        buffer_uleb(stream, layout.file_size - layout.end);
    if (flags & LAYOUT_REORDERED)
        write_order(&layout, &predicted, stream);
    write_offsets(&layout, old, stream);
}
