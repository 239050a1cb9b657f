/* The reference graph of an item_index: a node for each item and an edge for each reference. Nodes
 * are numbered consecutively through all sections. */
#pragma once

#include "codec/dex/item_index.h"

struct node {
    uint64_t hash; /* of the masked bytes */
    uint32_t first_edge;
    uint32_t line; /* the first line, for debug info */
};

struct graph {
    const struct item_index *item_index;
    uint32_t first[ITEM_SECTIONS + 1]; /* each section's first node, then the node count */
    struct node *nodes;                /* with a sentinel that ends the last node's edges */
    uint8_t *sections;                 /* by node */
    ARRAY_OF(uint32_t) edges;          /* target nodes, or NO_ITEM */
};

struct edges {
    const uint32_t *targets;
    uint32_t count;
};

/* The caller frees graph->edges, even on failure. */
[[nodiscard]] bool graph_build(struct graph *graph, const struct item_index *item_index,
                               struct arena *arena, struct error *error);
uint64_t graph_hash_bytes(struct span bytes);

static inline uint64_t graph_mix_hash(uint64_t hash, uint64_t byte_class)
{
    hash = (hash ^ byte_class) * 0x9E3779B97F4A7C15;
    return hash ^ hash >> 29;
}

static inline uint32_t graph_count_nodes(const struct graph *graph)
{
    return graph->first[ITEM_SECTIONS];
}

static inline struct edges graph_get_edges(const struct graph *graph, uint32_t node)
{
    uint32_t first = graph->nodes[node].first_edge;
    return (struct edges){graph->edges.items + first, graph->nodes[node + 1].first_edge - first};
}

/* Returns the item number of `node` within its section; NO_ITEM for NO_ITEM. */
static inline uint32_t graph_get_item(const struct graph *graph, uint32_t node)
{
    return node == NO_ITEM ? NO_ITEM : node - graph->first[graph->sections[node]];
}

/* Whether two nodes of one section have equal masked bytes, so that their edges correspond. */
static inline bool graph_have_same_structure(const struct graph *old, uint32_t old_node,
                                             const struct graph *new, uint32_t new_node)
{
    return old->nodes[old_node].hash ==
           new->nodes[new_node].hash &&graph_get_edges(old, old_node).count ==
           graph_get_edges(new, new_node).count;
}
