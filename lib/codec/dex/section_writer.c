#include "codec/dex/section_writer.h"

#include "codec/dex/edit.h"
#include "codec/parallel.h"

constexpr uint32_t TABLE_BATCH_SIZE = 256;

struct section_writer {
    const struct renumbering *renumbering;
    enum dex_section section;
    uint8_t *file;
    uint32_t offset, limit;
    uint32_t *next_offset;  /* where to record the next item's offset; null in a table */
    uint32_t last_source;   /* source of the previous item if it was unchanged, else NO_ITEM */
    struct buffer scratch;  /* holds an item whose worst-case size exceeds the remaining range */
    struct rewrite rewrite; /* of an edited item */
    struct edit_reader reader;
};

/* Writes alignment padding. Returns memory for an item of up to `capacity` bytes, or null. */
static uint8_t *begin_item(struct section_writer *writer, uint64_t capacity)
{
    uint32_t mask = dex_section_formats[writer->section].alignment - 1U;
    while (writer->offset & mask && writer->offset < writer->limit)
        writer->file[writer->offset++] = 0;
    if (writer->next_offset)
        *writer->next_offset++ = writer->offset;
    if (capacity <= writer->limit - writer->offset)
        return writer->file + writer->offset;
    return buffer_reserve(&writer->scratch, (size_t)capacity) ? writer->scratch.data : nullptr;
}

static bool end_item(struct section_writer *writer, const uint8_t *start, const uint8_t *end)
{
    if (!end || (size_t)(end - start) > writer->limit - writer->offset)
        return false;
    if (start == writer->scratch.data)
        memcpy(writer->file + writer->offset, start, (size_t)(end - start));
    writer->offset += (uint32_t)(end - start);
    return true;
}

static bool copy_verbatim(struct section_writer *writer, const struct file_index *file_index,
                          struct run run)
{
    const struct section_index *section_index = &file_index->sections[writer->section];
    const uint32_t *offsets = section_index->offsets + (run.source - section_index->first);
    uint32_t size = offsets[run.count] - offsets[0];
    if (size > writer->limit - writer->offset)
        return false;
    memcpy(writer->file + writer->offset, file_index->dex.bytes.data + offsets[0], size);
    uint32_t shift = writer->offset - offsets[0];
    for (uint32_t i = 0; i < run.count; i++)
        writer->next_offset[i] = offsets[i] + shift;
    writer->next_offset += run.count;
    writer->offset += size;
    return true;
}

static bool copy_items(struct section_writer *writer, struct run run)
{
    enum dex_section section = writer->section;
    const struct item_index *old = writer->renumbering->map->old;
    const struct file_index *file_index = item_index_find_file(old, section, run.source);
    const struct renumberer *renumberer = &writer->renumbering->files[file_index - old->files];
    uint32_t end = run.source + run.count;
    writer->last_source = end - 1;
    if (renumber_is_identity(renumberer, section))
        return copy_verbatim(writer, file_index, run);

    uint32_t batch = section < DEX_TABLE_COUNT ? TABLE_BATCH_SIZE : 1;
    for (uint32_t source = run.source; source < end; source += batch) {
        struct cursor items = file_index_get_items(file_index, section, source,
                                                   (uint32_t)min_size(batch, end - source));
        uint8_t *output = begin_item(writer, rewrite_get_max_size(cursor_left(&items)));
        if (!output || !end_item(writer, output, renumber_item(renumberer, section, items, output)))
            return false;
    }
    return true;
}

static uint8_t *store_string(uint8_t *output, struct span text)
{
    uint32_t utf16_size = 0;
    for (size_t i = 0; i < text.size; i++)
        utf16_size += (text.data[i] & 0xC0) != 0x80;
    output = store_uleb(output, utf16_size);
    if (text.size)
        memcpy(output, text.data, text.size);
    output[text.size] = 0;
    return output + text.size + 1;
}

static void decode_reference(void *context, const struct dex_reference *reference)
{
    struct section_writer *writer = context;
    uint32_t item = edit_read_reference(&writer->reader, reference);
    rewrite_reference(&writer->rewrite, reference,
                      renumber_get_reference_value(writer->renumbering, reference->target, item));
}

/* Writes the item with its references decoded. Returns the output's end, or null if invalid. */
static uint8_t *store_masked_item(struct section_writer *writer, struct buffer *masked_bytes,
                                  uint8_t *output)
{
    struct span bytes = buffer_span(masked_bytes);
    if (!bytes.size)
        return nullptr;
    bool implied = has_implied_size(writer->section, bytes);
    if (implied)
        store_u32(masked_bytes->data + DEX_CODE_UNITS_OFFSET,
                  (uint32_t)(bytes.size - DEX_CODE_HEADER_SIZE) / 2);

    struct cursor cursor = cursor_at(bytes, 0);
    writer->rewrite = rewrite_start(bytes, 0, output);
    if (!normalized_walk_item(writer->section, &cursor, decode_reference, writer) ||
        cursor_left(&cursor) || writer->reader.failed)
        return nullptr;
    rewrite_copy_until(&writer->rewrite, bytes.size);

    /* Masks the size again, because these bytes may be the next base item. */
    if (implied)
        store_u32(masked_bytes->data + DEX_CODE_UNITS_OFFSET, 0);
    return writer->rewrite.output;
}

static bool write_edited_item(struct section_writer *writer, uint32_t base_item)
{
    writer->last_source = NO_ITEM;
    if (!edit_read_masked_bytes(&writer->reader, base_item, writer->limit - writer->offset))
        return false;
    struct buffer *masked_bytes = &writer->reader.state.result.storage;
    uint8_t *output = begin_item(writer, rewrite_get_max_size(masked_bytes->size));
    return output && end_item(writer, output,
                              writer->section == DEX_STRING_DATA
                                  ? store_string(output, buffer_span(masked_bytes))
                                  : store_masked_item(writer, masked_bytes, output));
}

static bool write_run(struct section_writer *writer, struct run run)
{
    struct edit_reader *reader = &writer->reader;
    while (run.count) {
        uint32_t written_count = 1;
        bool ok;
        if (run.source == NO_ITEM) {
            ok = write_edited_item(writer, writer->last_source);
        } else if (reader->unchanged_count) {
            written_count = (uint32_t)min_size(run.count, reader->unchanged_count);
            reader->unchanged_count -= written_count;
            ok = copy_items(writer, (struct run){run.source, written_count});
        } else {
            ok = write_edited_item(writer, run.source);
            edit_read_gap(reader);
        }
        if (!ok)
            return false;
        run.count -= written_count;
        run.source += run.source == NO_ITEM ? 0 : written_count;
    }
    return true;
}

static bool write_string_ids(struct section_writer *writer)
{
    uint32_t count = writer->renumbering->map->sections[DEX_STRING_IDS].count;
    if (count > (writer->limit - writer->offset) / 4)
        return false;
    memcpy(writer->file + writer->offset, writer->renumbering->offsets[DEX_STRING_DATA],
           4 * (size_t)count);
    writer->offset += 4 * count;
    return true;
}

static bool write_items(struct section_writer *writer, struct cursor *streams)
{
    const struct item_map *map = writer->renumbering->map;
    if (writer->section == DEX_STRING_IDS && map->flags & FILE_STRINGS_IN_ORDER)
        return write_string_ids(writer);

    edit_init_reader(&writer->reader, map, writer->section, streams);
    if (writer->reader.failed)
        return false;
    FOR_EACH (run, &map->sections[writer->section].runs)
        if (!write_run(writer, *run))
            return false;
    return true;
}

bool section_write_items(const struct renumbering *renumbering, enum dex_section section,
                         struct cursor *streams, uint8_t *file, struct range *range,
                         struct error *error)
{
    struct section_writer writer = {
        .renumbering = renumbering,
        .section = section,
        .file = file,
        .offset = range->start,
        .limit = range->end,
        .next_offset = renumbering->offsets[section],
        .last_source = NO_ITEM,
    };
    bool written = write_items(&writer, streams);
    bool ok = edit_check_state(&writer.reader.state, error) &&
              buffer_check(&writer.scratch, error) && (written || FAIL_DELTA(error));
    range->end = writer.offset;
    edit_free_state(&writer.reader.state);
    buffer_free(&writer.scratch);
    return ok;
}

/* ---- All sections, as a task graph ---- */

struct job {
    struct renumbering renumbering;
    struct cursor *streams;
    uint8_t *file;
    struct range *ranges;
};

/* Code takes half of the time, so it does not wait for debug info, the only section that it refers
 * to by offset. Those offsets have a fixed width, and a separate task fills them in afterwards. */
constexpr uint32_t DEBUG_OFFSETS_TASK = ITEM_SECTIONS;
constexpr uint32_t TASK_COUNT = DEBUG_OFFSETS_TASK + 1;

static void resolve_debug_offsets(const struct job *job)
{
    const struct renumbering *renumbering = &job->renumbering;
    for (uint32_t item = 0; item < renumbering->map->sections[DEX_CODE].count; item++) {
        uint8_t *field =
            job->file + renumbering->offsets[DEX_CODE][item] + DEX_CODE_DEBUG_INFO_OFFSET;
        uint32_t number = load_u32(field);
        if (number)
            store_u32(field, renumbering->offsets[DEX_DEBUG_INFO][number - 1]);
    }
}

static bool run_task(void *context, size_t task, struct error *error)
{
    struct job *job = context;
    if (task != DEBUG_OFFSETS_TASK)
        return section_write_items(&job->renumbering, (enum dex_section)task, job->streams,
                                   job->file, &job->ranges[task], error);
    resolve_debug_offsets(job);
    return true;
}

/* All indices are known from the item map. A section depends only on the data sections whose
 * offsets it holds, and on earlier sections that read the same streams. */
static void plan_tasks(const struct item_map *map, const struct range *ranges,
                       struct parallel_node nodes[TASK_COUNT])
{
    uint32_t offset_targets = ~0U << DEX_TABLE_COUNT & ~(1U << DEX_DEBUG_INFO);
    uint32_t readers[STREAM_END] = {};
    for (size_t i = 0; i < ITEM_SECTIONS; i++) {
        enum dex_section section = dependency_order[i];
        const struct section_map *section_map = &map->sections[section];
        nodes[section] = (struct parallel_node){
            dex_section_targets[section] & offset_targets,
            section_map->count ? ranges[section].end - ranges[section].start : 0};
        if (!(section_map->flags & SECTION_EDITS))
            continue;
        nodes[section].needs |= readers[get_first_stream(section, map->flags)];
        readers[get_first_stream(section, map->flags)] |= 1U << section;
    }
    nodes[DEBUG_OFFSETS_TASK] = (struct parallel_node){1U << DEX_CODE | 1U << DEX_DEBUG_INFO, 0};
}

bool section_write_all(const struct item_map *map, struct cursor *streams, uint8_t *file,
                       struct range ranges[ITEM_SECTIONS], struct error *error)
{
    struct job job = {.streams = streams, .file = file, .ranges = ranges};
    if (!renumber_init(&job.renumbering, map))
        return FAIL_MEMORY(error);
    job.renumbering.defers_debug_offsets = true;
    struct parallel_node nodes[TASK_COUNT];
    plan_tasks(map, ranges, nodes);
    return parallel_run_graph(nodes, TASK_COUNT, run_task, &job, error);
}
