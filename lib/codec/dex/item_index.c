#include "codec/dex/item_index.h"

#include "codec/parallel.h"
#include "format/dex/offset_buckets.h"
#include "format/dex/walk_inline.h"

/* Fields at a fixed offset in `referrer` items that hold the offset of a `target` item. */
static const struct pointer_field {
    uint8_t referrer, target;
    uint8_t offset;
    bool repeats; /* the field repeats to the end of the item */
} pointer_fields[] = {
    {DEX_STRING_IDS, DEX_STRING_DATA, 0, false},
    {DEX_CLASS_DEFS, DEX_CLASS_DATA, DEX_CLASS_DATA_OFFSET, false},
    {DEX_CODE, DEX_DEBUG_INFO, DEX_CODE_DEBUG_INFO_OFFSET, false},
    {DEX_ANNOTATION_SETS, DEX_ANNOTATIONS, 4, true},
};

/* Parses the items from `index` on, starting at `offset`, and records their offsets. */
static bool walk_items(const struct dex *dex, enum dex_section section, struct section_index *items,
                       uint32_t index, uint32_t offset)
{
    struct walk walk = {.cursor = cursor_at(dex->bytes, offset)};
    for (uint32_t count = items->count; index < count && !walk.cursor.failed; index++) {
        dex_align(section, &walk.cursor);
        items->offsets[index] = (uint32_t)walk.cursor.at;
        walk_item(&walk, section);
    }
    items->end = items->offsets[items->count] = (uint32_t)walk.cursor.at;
    return !walk.cursor.failed;
}

struct offset_bitmap {
    uint64_t *words; /* a bit for each byte of the section */
    uint32_t start, size;
};

static void mark_offset(const struct offset_bitmap *bitmap, uint32_t offset)
{
    offset -= bitmap->start;
    if (offset < bitmap->size)
        bitmap->words[offset / 64] |= (uint64_t)1 << offset % 64;
}

static void mark_targets(const struct file_index *file, const struct pointer_field *pointer,
                         const struct offset_bitmap *bitmap)
{
    const struct section_index *referrers = &file->sections[pointer->referrer];
    for (uint32_t referrer = referrers->first; referrer < referrers->first + referrers->count;
         referrer++) {
        struct cursor item = file_index_get_item(file, pointer->referrer, referrer);
        cursor_skip(&item, pointer->offset);
        do
            mark_offset(bitmap, cursor_u32(&item));
        while (pointer->repeats && cursor_left(&item));
    }
}

/* Returns the distance from `start` to the next section or the end of the file. */
static uint32_t get_max_section_size(const struct dex *dex, uint32_t start)
{
    size_t end = dex->bytes.size;
    for (size_t section = 0; section < DEX_SECTION_COUNT; section++)
        if (dex->sections[section].offset > start)
            end = min_size(end, dex->sections[section].offset);
    return (uint32_t)end - start;
}

/* Finds item offsets from the pointers to them, which is faster than parsing the items. Sets
 * `found` if that gave every item. Returns false if memory ran out. */
static bool follow_pointers(struct file_index *file, const struct pointer_field *pointer,
                            bool *found)
{
    struct section_index *items = &file->sections[pointer->target];
    struct offset_bitmap bitmap = {.start = items->start,
                                   .size = get_max_section_size(&file->dex, items->start)};
    bitmap.words = calloc(bitmap.size / 64 + 1, sizeof *bitmap.words);
    if (!bitmap.words)
        return false;
    mark_targets(file, pointer, &bitmap);

    uint32_t count = 0;
    for (uint32_t i = 0; i <= bitmap.size / 64; i++)
        for (uint64_t word = bitmap.words[i]; word && count <= items->count; word &= word - 1)
            items->offsets[count++] = items->start + 64 * i + (uint32_t)__builtin_ctzll(word);
    *found = count && count == items->count && items->offsets[0] == items->start;
    free(bitmap.words);
    return true;
}

static bool find_items(struct file_index *file, enum dex_section section, struct error *error)
{
    struct section_index *items = &file->sections[section];
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(pointer_fields); i++)
        if (pointer_fields[i].target == section &&
            !follow_pointers(file, &pointer_fields[i], &found))
            return FAIL_MEMORY(error);
    uint32_t index = found ? items->count - 1 : 0;
    return walk_items(&file->dex, section, items, index,
                      found ? items->offsets[index] : items->start) ||
           FAIL(error, ERROR_MALFORMED, "the dex file has a bad %s",
                dex_section_formats[section].name);
}

static bool index_section(void *context, size_t task, struct error *error)
{
    struct file_index *file = context;
    enum dex_section section = (enum dex_section)task;
    if (section < DEX_TABLE_COUNT)
        return true;
    if (!find_items(file, section, error))
        return false;
    struct section_index *items = &file->sections[section];
    items->shift = dex_fill_offset_buckets(items->offsets, items->count, items->start,
                                           items->end - items->start, items->buckets);
    return true;
}

bool item_index_add_file(struct item_index *item_index, const struct dex *dex, struct arena *arena,
                         struct error *error)
{
    if (dex->bytes.size > MAX_FILE_SIZE)
        return FAIL(error, ERROR_UNSUPPORTED, "the dex file is larger than 512 MiB");
    struct file_index *file = &item_index->files[item_index->file_count++];
    file->dex = *dex;

    struct parallel_node nodes[ITEM_SECTIONS] = {};
    for (unsigned section = 0; section < ITEM_SECTIONS; section++) {
        const struct dex_section_format *format = &dex_section_formats[section];
        struct dex_extent extent = dex->sections[section];
        struct section_index *items = &file->sections[section];
        *items = (struct section_index){.first = item_index->counts[section],
                                        .count = extent.count,
                                        .start = extent.offset,
                                        .end = extent.offset + extent.count * format->item_size};
        item_index->counts[section] += extent.count;

        if (section < DEX_TABLE_COUNT)
            continue;
        items->offsets =
            arena_alloc_zeroed(arena, items->count + (size_t)1, sizeof *items->offsets);
        items->buckets =
            arena_alloc_zeroed(arena, items->count + (size_t)2, sizeof *items->buckets);
        if (!items->offsets || !items->buckets)
            return FAIL_MEMORY(error);
        nodes[section].bytes = items->count ? get_max_section_size(dex, items->start) : 0;
    }
    for (size_t i = 0; i < COUNT_OF(pointer_fields); i++)
        nodes[pointer_fields[i].target].needs = 1U << pointer_fields[i].referrer;
    if (!parallel_run_graph(nodes, ITEM_SECTIONS, index_section, file, error))
        return false;

    uint64_t total_size = 0;
    for (unsigned section = 0; section < ITEM_SECTIONS; section++)
        total_size += file->sections[section].end - file->sections[section].start;
    return total_size <= dex->bytes.size ||
           FAIL(error, ERROR_MALFORMED, "the dex file's sections overlap");
}

bool item_index_has_ordered_strings(const struct item_index *item_index)
{
    for (size_t i = 0; i < item_index->file_count; i++) {
        const struct file_index *file = &item_index->files[i];
        const struct section_index *ids = &file->sections[DEX_STRING_IDS];
        const struct section_index *strings = &file->sections[DEX_STRING_DATA];
        if (ids->count != strings->count ||
            memcmp(file->dex.bytes.data + ids->start, strings->offsets, ids->end - ids->start) != 0)
            return false;
    }
    return true;
}
