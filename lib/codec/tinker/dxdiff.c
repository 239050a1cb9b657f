#include "codec/tinker/dxdiff.h"

#include "codec/parallel.h"
#include "codec/tinker/rewrite.h"
#include "format/dex/instruction.h"

/* The order of the section offsets in the diff's header. */
static const enum dex_section header_order[] = {
    DEX_STRING_IDS,
    DEX_TYPE_IDS,
    DEX_PROTO_IDS,
    DEX_FIELD_IDS,
    DEX_METHOD_IDS,
    DEX_CALL_SITE_IDS,
    DEX_METHOD_HANDLES,
    DEX_CLASS_DEFS,
    DEX_MAP_LIST,
    DEX_TYPE_LISTS,
    DEX_ANNOTATION_SET_LISTS,
    DEX_ANNOTATION_SETS,
    DEX_CLASS_DATA,
    DEX_CODE,
    DEX_STRING_DATA,
    DEX_DEBUG_INFO,
    DEX_ANNOTATIONS,
    DEX_ENCODED_ARRAYS,
    DEX_DIRECTORIES,
};

static const enum dex_section chunk_order[] = {
    DEX_STRING_DATA,
    DEX_TYPE_IDS,
    DEX_TYPE_LISTS,
    DEX_PROTO_IDS,
    DEX_FIELD_IDS,
    DEX_METHOD_IDS,
    DEX_METHOD_HANDLES,
    DEX_ANNOTATIONS,
    DEX_ANNOTATION_SETS,
    DEX_ANNOTATION_SET_LISTS,
    DEX_DIRECTORIES,
    DEX_DEBUG_INFO,
    DEX_CODE,
    DEX_CLASS_DATA,
    DEX_ENCODED_ARRAYS,
    DEX_CALL_SITE_IDS,
    DEX_CLASS_DEFS,
};

/* Breaks ties between sections that start at the same offset. */
static const enum dex_section file_order[] = {
    DEX_HEADER,
    DEX_STRING_IDS,
    DEX_TYPE_IDS,
    DEX_PROTO_IDS,
    DEX_FIELD_IDS,
    DEX_METHOD_IDS,
    DEX_METHOD_HANDLES,
    DEX_CLASS_DEFS,
    DEX_STRING_DATA,
    DEX_TYPE_LISTS,
    DEX_ANNOTATIONS,
    DEX_ANNOTATION_SETS,
    DEX_ANNOTATION_SET_LISTS,
    DEX_DIRECTORIES,
    DEX_DEBUG_INFO,
    DEX_CODE,
    DEX_CLASS_DATA,
    DEX_ENCODED_ARRAYS,
    DEX_CALL_SITE_IDS,
    DEX_MAP_LIST,
};

/* Tinker writes dex 040 as 039. */
static unsigned get_dex_version(uint32_t api)
{
    if (api >= 28)
        return 39;
    if (api >= 26)
        return 38;
    return api >= 24 ? 37 : 35;
}

bool dxdiff_open(struct span bytes, struct dxdiff *diff, struct error *error)
{
    struct cursor cursor = cursor_at(bytes, 0);
    if (!span_equal(cursor_take(&cursor, 6), SPAN_OF("DXDIFF")))
        return FAIL(error, ERROR_MALFORMED, "not a Tinker dex diff");
    *diff = (struct dxdiff){.version = cursor_u16(&cursor), .new_dex_version = 35};
    if (diff->version != 2 && diff->version != 3)
        return FAIL(error, ERROR_UNSUPPORTED, "DXDIFF version %u is neither 2 nor 3",
                    diff->version);
    if (diff->version == 3) {
        cursor_skip(&cursor, 4);
        diff->new_dex_version = get_dex_version(cursor_u32(&cursor));
    }
    diff->new_size = cursor_u32(&cursor);
    diff->chunks = cursor_at(bytes, cursor_u32(&cursor));
    bool offsets_valid = true;
    for (size_t i = 0; i < COUNT_OF(header_order); i++) {
        enum dex_section section = header_order[i];
        bool absent =
            diff->version == 2 && (section == DEX_CALL_SITE_IDS || section == DEX_METHOD_HANDLES);
        uint32_t offset = absent ? DEX_NO_INDEX : cursor_u32(&cursor);
        offsets_valid =
            offsets_valid && (absent || (offset >= DEX_HEADER_SIZE && offset <= diff->new_size));
        diff->offsets[section] = offset;
    }
    if (cursor.failed || diff->chunks.failed || !offsets_valid || diff->new_size > INT32_MAX)
        return FAIL(error, ERROR_MALFORMED, "the dex diff's header is cut short or damaged");
    return true;
}

struct new_dex {
    struct dex_layout declared; /* every section that the diff gives an offset, even if empty */
    struct section_output sections[DEX_SECTION_COUNT];
    uint32_t counts[DEX_SECTION_COUNT];
};

/* Sorts the sections by offset, and gives each the range up to the next one. */
static void assign_section_ranges(struct new_dex *dex, const struct dxdiff *diff, uint8_t *file)
{
    for (size_t i = 0; i < COUNT_OF(file_order); i++) {
        uint32_t offset = diff->offsets[file_order[i]];
        dex_add_section(&dex->declared, file_order[i],
                        (struct dex_extent){offset, offset != DEX_NO_INDEX});
    }
    size_t end = diff->new_size;
    for (size_t position = dex->declared.section_count; position--;) {
        size_t start = diff->offsets[dex->declared.order[position]];
        dex->sections[dex->declared.order[position]] =
            (struct section_output){file, start, end, false};
        end = start;
    }
}

/* There is one task for each section. The string data task also writes the string ids, so their
 * task number is used for relocating the code's debug offsets. */
constexpr uint32_t DEBUG_OFFSETS_TASK = DEX_STRING_IDS;
constexpr uint32_t TASK_COUNT = DEX_HIDDEN_API;

/* The sections of variable-size items that hold no offsets, apart from debug_info_off. */
constexpr uint32_t INDEX_ONLY_SECTIONS =
    1 << DEX_CODE | 1 << DEX_DEBUG_INFO | 1 << DEX_ANNOTATIONS | 1 << DEX_ENCODED_ARRAYS;

struct merge_job {
    struct new_dex *dex;
    const struct dex *old;
    bool same_indices;
    struct relocations relocations[DEX_SECTION_COUNT];
    struct relocations unused_relocations;
    struct cursor chunks[TASK_COUNT]; /* `data` is null if the diff has no such chunk */
};

static struct relocations *get_relocations(struct merge_job *job, enum dex_section section)
{
    /* Tinker writes the code before the call sites, so it never relocates call site indices. */
    if (section == DEX_CALL_SITE_IDS)
        return &job->unused_relocations;
    /* Tinker assumes that string data item n belongs to string id n. */
    return &job->relocations[section == DEX_STRING_DATA ? DEX_STRING_IDS : section];
}

static bool run_task(void *context, size_t index, struct error *error)
{
    enum dex_section task = (enum dex_section)index;
    struct merge_job *job = context;
    struct new_dex *dex = job->dex;
    if (index == DEBUG_OFFSETS_TASK)
        rewrite_debug_offsets(job->relocations, dex->sections[DEX_CODE].file);
    if (!job->chunks[task].data)
        return true;
    struct simple_opcode opcodes[COUNT_OF(dex_opcodes)];
    if (task == DEX_CODE)
        rewrite_prepare_opcodes(job->relocations, opcodes);
    struct code_scratch scratch = {};
    struct rewrite rewrite = {
        .out = dex->sections[task],
        .own_relocations = get_relocations(job, task),
        .relocations = job->relocations,
        .string_ids = &dex->sections[DEX_STRING_IDS],
        .opcodes = opcodes,
        .scratch = &scratch,
        .copies_verbatim = job->same_indices && INDEX_ONLY_SECTIONS >> task & 1,
    };
    bool ok = merge_section(&rewrite, job->old, task, job->chunks[task], error);
    dex->sections[task] = rewrite.out;
    dex->counts[task] = rewrite.new_number;
    array_free(&scratch.addresses);
    array_free(&scratch.handler_offsets);
    return ok;
}

/* A section's task depends on the relocations of every section that it refers to. */
static void plan_tasks(struct merge_job *job, const struct dxdiff *diff,
                       struct parallel_node nodes[TASK_COUNT])
{
    struct cursor chunks = diff->chunks;
    for (size_t i = 0; i < COUNT_OF(chunk_order); i++) {
        enum dex_section section = chunk_order[i];
        const struct section_output *output = &job->dex->sections[section];
        uint32_t needs =
            dex_section_targets[section] & ~(1U << DEX_DEBUG_INFO | 1U << DEX_CALL_SITE_IDS);
        if (needs & 1U << DEX_STRING_IDS)
            needs ^= 1U << DEX_STRING_IDS | 1U << DEX_STRING_DATA;
        nodes[section] = (struct parallel_node){needs, output->end - output->offset};
        if (diff->offsets[section] == DEX_NO_INDEX)
            continue;
        job->chunks[section] = chunks;
        merge_skip_chunk(&chunks, section);
    }
    nodes[DEBUG_OFFSETS_TASK] = (struct parallel_node){1U << DEX_CODE | 1U << DEX_DEBUG_INFO, 0};
}

static bool merge_sections(struct new_dex *dex, const struct dxdiff *diff, const struct dex *old,
                           bool same_indices, struct error *error)
{
    struct merge_job job = {.dex = dex, .old = old, .same_indices = same_indices};
    struct parallel_node nodes[TASK_COUNT];
    plan_tasks(&job, diff, nodes);
    bool ok = parallel_run_graph(nodes, TASK_COUNT, run_task, &job, error);
    dex->counts[DEX_STRING_IDS] = dex->counts[DEX_STRING_DATA];
    for (size_t section = 0; section < DEX_SECTION_COUNT; section++)
        relocations_free(&job.relocations[section]);
    relocations_free(&job.unused_relocations);
    return ok;
}

/* Tinker's data_off is the total size of the ranges of the header and the tables that it lists. */
static uint32_t get_data_offset(const struct new_dex *dex, const struct dxdiff *diff)
{
    size_t data_offset = dex->sections[DEX_HEADER].end;
    for (enum dex_section table = 0; table < DEX_TABLE_COUNT; table++)
        if (table != DEX_CALL_SITE_IDS && table != DEX_METHOD_HANDLES)
            data_offset += dex->sections[table].end - diff->offsets[table];
    return (uint32_t)data_offset;
}

static bool write_header_and_map(struct new_dex *dex, const struct dxdiff *diff,
                                 struct error *error)
{
    struct dex_layout layout = {.version = diff->new_dex_version,
                                .end = diff->new_size,
                                .data_offset = get_data_offset(dex, diff)};
    dex->counts[DEX_HEADER] = dex->counts[DEX_MAP_LIST] = 1;
    for (size_t i = 0; i < dex->declared.section_count; i++) {
        enum dex_section section = dex->declared.order[i];
        dex_add_section(&layout, section,
                        (struct dex_extent){diff->offsets[section], dex->counts[section]});
    }
    uint8_t *header = output_reserve(&dex->sections[DEX_HEADER], dex_get_header_size(&layout));
    uint8_t *map = output_reserve(&dex->sections[DEX_MAP_LIST], dex_get_map_size(&layout));
    if (!header || !map)
        return FAIL(error, ERROR_MALFORMED, "the diff leaves no room for the map");
    dex_write_header(&layout, header);
    dex_write_map(&layout, map);
    return true;
}

bool dxdiff_apply(const struct dxdiff *diff, struct span old_dex, struct dxdiff_hints hints,
                  uint8_t *new_dex, struct error *error)
{
    struct dex old;
    struct new_dex dex = {};
    assign_section_ranges(&dex, diff, new_dex);
    if (!dex_open(old_dex, 0, &old, error) ||
        !merge_sections(&dex, diff, &old, hints.same_indices, error) ||
        !write_header_and_map(&dex, diff, error))
        return false;
    for (size_t position = 0; position < dex.declared.section_count; position++) {
        const struct section_output *padding = &dex.sections[dex.declared.order[position]];
        memset(new_dex + padding->offset, 0, padding->end - padding->offset);
    }
    struct dex merged;
    return !hints.sort_classes ||
           (dex_open((struct span){new_dex, diff->new_size}, 0, &merged, error) &&
            sort_class_defs(&merged, new_dex, error));
}
