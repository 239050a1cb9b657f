/* The encoder's top level. For each dex it indexes both sides, matches their items, and writes the
 * item map, the layout and the edits; then it writes the residual bytes. */
#include "codec/dex/dex_delta_encode.h"

#include "codec/bytes/bytes.h"
#include "codec/dex/base_files.h"
#include "codec/dex/encode.h"

/* Up to this many edited items, separate streams cost more bytes than they save. */
constexpr uint32_t MAX_COMPACT_EDITS = 2000;
/* Up to this many code items, a second thread costs more time than it saves. */
constexpr uint32_t MAX_SINGLE_THREAD_CODE_ITEMS = 4096;

/* Limits the residual bytes of both files, which the decoder copies. App packers store whole
 * programs there, and such files are better left to the byte codec. */
constexpr uint32_t MAX_RESIDUAL_SIZE = 4 * 1024 * 1024;

/* The state for encoding one dex. */
struct encoder {
    struct arena arena;
    struct item_index old, new;
    struct graph old_graph, new_graph;
    struct matching matching;
    struct item_map map;
    bool *edited; /* by new node */
};

static bool is_unchanged(const struct encoder *encoder, enum dex_section section, uint32_t source,
                         uint32_t node)
{
    const struct graph *old = &encoder->old_graph;
    const struct graph *new = &encoder->new_graph;
    source += old->first[section];
    if (!graph_have_same_structure(old, source, new, node) ||
        old->nodes[source].line != new->nodes[node].line)
        return false;
    struct edges old_edges = graph_get_edges(old, source);
    struct edges new_edges = graph_get_edges(new, node);
    for (uint32_t i = 0; i < new_edges.count; i++) {
        uint32_t target = old_edges.targets[i];
        if (target != NO_ITEM)
            target = item_map_get_new_item(&encoder->map, old->sections[target],
                                           graph_get_item(old, target));
        if (target != graph_get_item(new, new_edges.targets[i]))
            return false;
    }
    return true;
}

static size_t find_edits(struct encoder *encoder, enum dex_section section)
{
    struct section_map *section_map = &encoder->map.sections[section];
    if (section == DEX_STRING_IDS && encoder->map.flags & FILE_STRINGS_IN_ORDER)
        return 0;
    size_t count = 0;
    uint32_t node = encoder->new_graph.first[section];
    FOR_EACH (run, &section_map->runs) {
        for (uint32_t j = 0; j < run->count; j++, node++) {
            encoder->edited[node] =
                run->source == NO_ITEM || !is_unchanged(encoder, section, run->source + j, node);
            count += encoder->edited[node];
        }
    }
    section_map->flags |= count ? SECTION_EDITS : 0;
    return count;
}

static bool write_dex(struct encoder *encoder, struct buffer *streams, range_array *covered,
                      struct error *error)
{
    struct item_map *map = &encoder->map;
    if (item_index_has_ordered_strings(&encoder->old) &&
        item_index_has_ordered_strings(&encoder->new))
        map->flags |= FILE_STRINGS_IN_ORDER;

    for (unsigned section = 0; section < ITEM_SECTIONS; section++)
        if (!item_map_write_section(map, section, &encoder->matching, streams, error))
            return false;
    size_t edit_count = 0;
    uint32_t flags[ITEM_SECTIONS];
    for (unsigned section = 0; section < ITEM_SECTIONS; section++) {
        edit_count += find_edits(encoder, section);
        flags[section] = map->sections[section].flags;
    }
    if (edit_count > MAX_COMPACT_EDITS)
        map->flags |= FILE_SEPARATE_GROUPS | FILE_SEPARATE_CODE;
    if (encoder->new.counts[DEX_CODE] > MAX_SINGLE_THREAD_CODE_ITEMS)
        map->flags |= FILE_SEPARATE_CODE;
    buffer_u8(&streams[STREAM_LAYOUT], (uint8_t)map->flags);
    write_sparse_list(&streams[STREAM_LAYOUT], flags, ITEM_SECTIONS);
    layout_write(&encoder->new.files[0].dex, encoder->old.files, streams, covered);
    residual_cover_items(covered, encoder->new.files);

    for (size_t i = 0; i < ITEM_SECTIONS; i++) {
        enum dex_section section = dependency_order[i];
        if (map->sections[section].flags & SECTION_EDITS &&
            !edit_write_section(map, &encoder->new, section,
                                encoder->edited + encoder->new_graph.first[section], streams,
                                error))
            return false;
    }
    return true;
}

static bool encode_dex(struct base_files *bases, const struct dex *new, struct buffer *streams,
                       range_array *covered, struct error *error)
{
    struct encoder encoder = {
        .matching = {.old = &encoder.old_graph, .new = &encoder.new_graph},
        .map = {.old = &encoder.old, .arena = &encoder.arena},
    };
    bool ok = base_files_open_next(bases, &encoder.old, &encoder.arena, error) &&
              item_index_add_file(&encoder.new, new, &encoder.arena, error) &&
              graph_build(&encoder.old_graph, &encoder.old, &encoder.arena, error) &&
              graph_build(&encoder.new_graph, &encoder.new, &encoder.arena, error) &&
              match_graphs(&encoder.matching, &encoder.arena, error);
    if (ok) {
        encoder.edited = arena_alloc_zeroed(&encoder.arena, graph_count_nodes(&encoder.new_graph),
                                            sizeof *encoder.edited);
        ok = encoder.edited ? write_dex(&encoder, streams, covered, error) : FAIL_MEMORY(error);
    }
    item_map_free(&encoder.map);
    array_free(&encoder.old_graph.edges);
    array_free(&encoder.new_graph.edges);
    arena_free(&encoder.arena);
    return ok;
}

static bool write_residual(struct base_files *bases, struct span new_file, range_array *covered,
                           struct buffer *streams, struct error *error)
{
    CLEANUP(buffer_free) struct buffer old_residual = {};
    CLEANUP(buffer_free) struct buffer residual = {};
    residual_collect_bytes(bases->files[0], &bases->covered, &old_residual);
    residual_collect_bytes(new_file, covered, &residual);
    if (old_residual.failed || residual.failed)
        return FAIL_MEMORY(error);
    if (old_residual.size + residual.size > MAX_RESIDUAL_SIZE + new_file.size / 8)
        return FAIL(error, ERROR_UNSUPPORTED, "too much of the dex file is not in its sections");
    bool all_zeros = true;
    for (size_t i = 0; all_zeros && i < residual.size; i++)
        all_zeros = !residual.data[i];
    buffer_u8(&streams[STREAM_LAYOUT], !all_zeros);
    return all_zeros || bytes_encode(buffer_span(&old_residual), buffer_span(&residual),
                                     streams + STREAM_RESIDUAL, error);
}

static bool open_container(struct span file, struct dex *dexes, size_t *count, struct error *error)
{
    for (uint32_t offset = 0; !*count || offset; offset = dexes[(*count)++].next_header) {
        if (*count == MAX_CONTAINER_DEX_COUNT)
            return FAIL(error, ERROR_UNSUPPORTED, "the container has more than %d dex files",
                        MAX_CONTAINER_DEX_COUNT);
        if (!dex_open(file, offset, &dexes[*count], error))
            return false;
    }
    return true;
}

static bool encode_file(struct base_files *bases, struct span new_file, struct buffer *streams,
                        struct error *error)
{
    struct dex dexes[MAX_CONTAINER_DEX_COUNT];
    size_t count = 0;
    AUTO_FREE range_array covered = {};
    bool ok = open_container(new_file, dexes, &count, error);
    buffer_u8(&streams[STREAM_LAYOUT], (uint8_t)count);
    for (size_t i = 0; ok && i < count; i++)
        ok = encode_dex(bases, &dexes[i], streams, &covered, error);
    return ok && write_residual(bases, new_file, &covered, streams, error);
}

bool dex_delta_encode(const struct span *old_files, size_t old_count, struct span new_file,
                      struct buffer *streams, struct error *error)
{
    struct buffer subsets[DEX_DELTA_MAX_BASES] = {};
    struct span files[DEX_DELTA_MAX_BASES] = {};
    struct cursor readers[DEX_DELTA_STREAMS] = {};
    size_t start = streams[STREAM_SUBSETS].size;
    bool ok =
        base_files_check_count(old_count, error) &&
        subset_write_class_lists(old_files, old_count, new_file, &streams[STREAM_SUBSETS], error);
    readers[STREAM_SUBSETS] = cursor_at(buffer_span(&streams[STREAM_SUBSETS]), start);
    for (size_t i = 0; ok && i < old_count; i++) {
        ok = !i || dex_delta_extract_subset(old_files[i], readers, &subsets[i], error);
        files[i] = i ? buffer_span(&subsets[i]) : old_files[0];
    }

    struct base_files bases = {.files = files, .count = old_count};
    ok = ok && encode_file(&bases, new_file, streams, error);
    array_free(&bases.covered);
    for (size_t i = 0; i < DEX_DELTA_MAX_BASES; i++)
        buffer_free(&subsets[i]);
    return ok;
}
