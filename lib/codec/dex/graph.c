#include "codec/dex/graph.h"

#include <sodium.h>

#include "codec/dex/normalized_item.h"

uint64_t graph_hash_bytes(struct span bytes)
{
    static const uint8_t key[crypto_shorthash_KEYBYTES];
    uint8_t hash[crypto_shorthash_BYTES];
    crypto_shorthash(hash, bytes.data, bytes.size, key);
    return load_u64(hash);
}

static void add_node(struct graph *graph, struct node *node,
                     const struct normalized_item *normalized)
{
    node->first_edge = (uint32_t)graph->edges.count;
    FOR_EACH (reference, &normalized->references) {
        if (reference->target == LINE_NUMBERS)
            node->line = reference->item;
        else
            array_push(&graph->edges, reference->item == NO_ITEM
                                          ? NO_ITEM
                                          : graph->first[reference->target] + reference->item);
    }
}

bool graph_build(struct graph *graph, const struct item_index *item_index, struct arena *arena,
                 struct error *error)
{
    *graph = (struct graph){.item_index = item_index};
    for (size_t section = 0; section < ITEM_SECTIONS; section++)
        graph->first[section + 1] = graph->first[section] + item_index->counts[section];
    graph->nodes =
        arena_alloc_zeroed(arena, graph_count_nodes(graph) + (size_t)1, sizeof *graph->nodes);
    graph->sections = arena_alloc_zeroed(arena, graph_count_nodes(graph), 1);
    if (!graph->nodes || !graph->sections || !array_reserve(&graph->edges, 0))
        return FAIL_MEMORY(error);

    CLEANUP(normalized_free) struct normalized_item normalized = {};
    for (unsigned section = 0; section < ITEM_SECTIONS; section++) {
        for (uint32_t item = 0; item < item_index->counts[section]; item++) {
            uint32_t node = graph->first[section] + item;
            normalized_read_item(&normalized, item_index, section, item);
            graph->sections[node] = (uint8_t)section;
            if (!has_only_references(section))
                graph->nodes[node].hash = graph_hash_bytes(normalized.masked_bytes);
            add_node(graph, &graph->nodes[node], &normalized);
        }
    }
    graph->nodes[graph_count_nodes(graph)].first_edge = (uint32_t)graph->edges.count;
    return (!graph->edges.failed && !normalized_has_failed(&normalized)) || FAIL_MEMORY(error);
}
