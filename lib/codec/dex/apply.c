/* The decoder's top level: for each dex the item map, layout and items; then the residual bytes
 * and the checksums. */
#include "codec/dex/base_files.h"
#include "codec/dex/layout.h"
#include "codec/dex/section_writer.h"

/* A dex in the output. Its checksums are written last, because they cover the residual bytes. */
struct output_dex {
    unsigned flags;
    struct range range;
};

struct decoder {
    struct base_files bases;
    struct cursor *streams;
    uint8_t *file;
    uint32_t size;
    range_array covered; /* the ranges of `file` written so far */
    struct output_dex dexes[MAX_CONTAINER_DEX_COUNT];
    size_t dex_count;
};

/* Reserves `size` bytes at the start of `section`. Returns null if they do not fit. */
static uint8_t *reserve_section(struct decoder *decoder, const struct dex_layout *layout,
                                enum dex_section section, uint32_t size)
{
    uint32_t offset = layout->sections[section].offset;
    if (size > layout_get_limit(layout, section) - offset)
        return nullptr;
    array_push(&decoder->covered, (struct range){offset, offset + size});
    return decoder->file + offset;
}

static bool write_header_and_map(struct decoder *decoder, const struct dex_layout *layout,
                                 unsigned flags)
{
    decoder->dexes[decoder->dex_count++] =
        (struct output_dex){flags, {layout->sections[DEX_HEADER].offset, layout->end}};
    if (flags & LAYOUT_MAP_DERIVED) {
        uint8_t *map_list =
            reserve_section(decoder, layout, DEX_MAP_LIST, dex_get_map_size(layout));
        if (!map_list)
            return false;
        dex_write_map(layout, map_list);
    }
    if (flags & LAYOUT_HEADER_DERIVED) {
        uint8_t *header = reserve_section(decoder, layout, DEX_HEADER, dex_get_header_size(layout));
        if (!header)
            return false;
        dex_write_header(layout, header);
    }
    return true;
}

/* Writing a section can overwrite bytes past its end, so its range must also exclude what was
 * written for a container's earlier dex files. */
static struct range get_writable_range(const struct decoder *decoder,
                                       const struct dex_layout *layout, enum dex_section section)
{
    struct range range = {layout->sections[section].offset, layout_get_limit(layout, section)};
    FOR_EACH (written, &decoder->covered)
        if (written->start > range.start && written->start < range.end)
            range.end = written->start;
    return range;
}

static bool write_dex(struct decoder *decoder, struct item_map *map, struct error *error)
{
    uint32_t flags[ITEM_SECTIONS];
    map->flags = cursor_u8(&decoder->streams[STREAM_LAYOUT]);
    read_sparse_list(&decoder->streams[STREAM_LAYOUT], flags, ITEM_SECTIONS);
    size_t max_count = decoder->size;
    for (unsigned section = 0; section < ITEM_SECTIONS; section++) {
        map->sections[section].flags = flags[section];
        if (!item_map_read_section(map, section, decoder->streams, max_count, error))
            return false;
        max_count -= min_size(max_count, map->sections[section].count);
    }
    struct dex_layout layout = {.file_size = decoder->size};
    for (size_t section = 0; section < ITEM_SECTIONS; section++)
        layout.sections[section].count = map->sections[section].count;
    unsigned layout_flags = cursor_u8(&decoder->streams[STREAM_LAYOUT]);
    if (!layout_read(&layout, layout_flags, map->old->files, &decoder->streams[STREAM_LAYOUT]) ||
        !write_header_and_map(decoder, &layout, layout_flags))
        return FAIL_DELTA(error);

    struct range ranges[ITEM_SECTIONS];
    for (unsigned section = 0; section < ITEM_SECTIONS; section++)
        ranges[section] = get_writable_range(decoder, &layout, section);
    if (!section_write_all(map, decoder->streams, decoder->file, ranges, error))
        return false;
    for (unsigned section = 0; section < ITEM_SECTIONS; section++)
        array_push(&decoder->covered, ranges[section]);
    return true;
}

static bool write_next_dex(struct decoder *decoder, struct error *error)
{
    CLEANUP(arena_free) struct arena arena = {};
    struct item_index old;
    CLEANUP(item_map_free) struct item_map map = {.old = &old, .arena = &arena};
    return base_files_open_next(&decoder->bases, &old, &arena, error) &&
           write_dex(decoder, &map, error);
}

static bool write_residual(struct decoder *decoder, struct error *error)
{
    size_t size = residual_invert_ranges(&decoder->covered, decoder->size);
    CLEANUP(buffer_free) struct buffer residual = {};
    if (decoder->covered.failed || !buffer_extend(&residual, size))
        return FAIL_MEMORY(error);
    if (cursor_u8(&decoder->streams[STREAM_LAYOUT])) {
        CLEANUP(buffer_free) struct buffer old_residual = {};
        residual_collect_bytes(decoder->bases.files[0], &decoder->bases.covered, &old_residual);
        if (!buffer_check(&old_residual, error) ||
            !bytes_apply(buffer_span(&old_residual), decoder->streams + STREAM_RESIDUAL,
                         residual.data, size, error))
            return false;
    } else {
        memset(residual.data, 0, size);
    }
    const uint8_t *next = residual.data;
    FOR_EACH (gap, &decoder->covered) {
        memcpy(decoder->file + gap->start, next, gap->end - gap->start);
        next += gap->end - gap->start;
    }
    return true;
}

static void write_checksums(struct decoder *decoder, struct output_dex dex)
{
    if (!(dex.flags & LAYOUT_HEADER_DERIVED))
        return;
    struct cursor *stream = &decoder->streams[STREAM_SIGNATURES];
    uint8_t *header = decoder->file + dex.range.start;
    struct span bytes = {header, dex.range.end - dex.range.start};
    if (dex.flags & LAYOUT_SIGNATURE_DERIVED)
        dex_compute_signature(bytes, header + DEX_SIGNATURE_OFFSET);
    else
        for (size_t i = 0; i < DEX_SIGNATURE_SIZE; i++)
            header[DEX_SIGNATURE_OFFSET + i] = cursor_u8(stream);
    store_u32(header + DEX_CHECKSUM_OFFSET, dex.flags & LAYOUT_CHECKSUM_DERIVED
                                                ? dex_compute_checksum(bytes)
                                                : cursor_u32(stream));
}

bool dex_delta_apply(const struct span *old_files, size_t old_count, struct cursor *streams,
                     uint8_t *new_file, size_t new_size, struct error *error)
{
    size_t count = cursor_u8(&streams[STREAM_LAYOUT]);
    if (!count || count > MAX_CONTAINER_DEX_COUNT || new_size > MAX_FILE_SIZE)
        return FAIL_DELTA(error);
    struct decoder decoder = {
        .bases = {.files = old_files, .count = old_count},
        .streams = streams,
        .file = new_file,
        .size = (uint32_t)new_size,
    };
    bool ok = base_files_check_count(old_count, error);
    while (ok && decoder.dex_count < count)
        ok = write_next_dex(&decoder, error);
    ok = ok && write_residual(&decoder, error);
    for (size_t i = 0; ok && i < count; i++)
        write_checksums(&decoder, decoder.dexes[i]);
    for (size_t i = 0; ok && i < DEX_DELTA_STREAMS; i++)
        ok = !streams[i].failed || FAIL_DELTA(error);
    array_free(&decoder.bases.covered);
    array_free(&decoder.covered);
    return ok;
}
