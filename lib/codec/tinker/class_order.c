/* A topological sort of the class hierarchy (Kahn's algorithm). */
#include "base/buffer.h"
#include "codec/tinker/rewrite.h"

/* Classes and edges are numbered from 1, so that 0 means none. A node's edges, which lead to its
 * subtypes, form a linked list. */
struct node {
    uint32_t parents_left;
    uint32_t first_edge, last_edge;
};

struct edge {
    uint32_t child, next;
};

struct hierarchy {
    const struct dex *dex;
    uint32_t *class_of_type;
    struct node *nodes;
    ARRAY_OF(struct edge) edges;
    uint32_t *queue;
    uint32_t queue_length;
};

static struct edge *get_edge(const struct hierarchy *hierarchy, uint32_t number)
{
    return &hierarchy->edges.items[number - 1];
}

static void add_parent(struct hierarchy *hierarchy, uint32_t child, uint32_t parent_type)
{
    if (parent_type >= dex_get_count(hierarchy->dex, DEX_TYPE_IDS) ||
        !hierarchy->class_of_type[parent_type])
        return;
    if (!array_push(&hierarchy->edges, (struct edge){child, 0}))
        return;
    uint32_t edge = (uint32_t)hierarchy->edges.count;
    struct node *parent = &hierarchy->nodes[hierarchy->class_of_type[parent_type]];
    *(parent->last_edge ? &get_edge(hierarchy, parent->last_edge)->next : &parent->first_edge) =
        edge;
    parent->last_edge = edge;
    hierarchy->nodes[child].parents_left++;
}

static void build_hierarchy(struct hierarchy *hierarchy)
{
    const struct dex *dex = hierarchy->dex;
    for (uint32_t i = 0; i < dex_get_count(dex, DEX_CLASS_DEFS); i++) {
        uint32_t type = dex_get_class(dex, i).type;
        if (type < dex_get_count(dex, DEX_TYPE_IDS))
            hierarchy->class_of_type[type] = i + 1;
    }
    for (uint32_t i = 0; i < dex_get_count(dex, DEX_CLASS_DEFS); i++) {
        struct dex_class class = dex_get_class(dex, i);
        add_parent(hierarchy, i + 1, class.superclass);
        struct dex_type_list interfaces = dex_get_type_list(dex, class.interfaces_offset);
        /* Tinker reads these indices as signed, and so ignores those above INT16_MAX. */
        for (uint32_t position = 0; position < interfaces.count; position++)
            if (dex_get_type_list_entry(interfaces, position) <= INT16_MAX)
                add_parent(hierarchy, i + 1, dex_get_type_list_entry(interfaces, position));
    }
}

static void queue_classes(struct hierarchy *hierarchy)
{
    for (uint32_t type = 0; type < dex_get_count(hierarchy->dex, DEX_TYPE_IDS); type++) {
        uint32_t class = hierarchy->class_of_type[type];
        if (class && !hierarchy->nodes[class].parents_left)
            hierarchy->queue[hierarchy->queue_length++] = class;
    }
    for (uint32_t head = 0; head < hierarchy->queue_length; head++) {
        uint32_t number = hierarchy->nodes[hierarchy->queue[head]].first_edge;
        for (; number; number = get_edge(hierarchy, number)->next) {
            uint32_t child = get_edge(hierarchy, number)->child;
            if (!--hierarchy->nodes[child].parents_left)
                hierarchy->queue[hierarchy->queue_length++] = child;
        }
    }
}

static bool reorder_table(struct hierarchy *hierarchy, uint8_t *table, struct error *error)
{
    build_hierarchy(hierarchy);
    if (!array_check(&hierarchy->edges, error))
        return false;
    queue_classes(hierarchy);
    if (hierarchy->queue_length != dex_get_count(hierarchy->dex, DEX_CLASS_DEFS))
        return FAIL(error, ERROR_MALFORMED, "a class is defined twice, or inherits from itself");

    size_t size = dex_section_formats[DEX_CLASS_DEFS].item_size;
    CLEANUP(buffer_free) struct buffer unsorted = {};
    buffer_append(&unsorted, table, size * hierarchy->queue_length);
    for (size_t i = 0; !unsorted.failed && i < hierarchy->queue_length; i++)
        memcpy(table + size * i, unsorted.data + size * (hierarchy->queue[i] - 1), size);
    return buffer_check(&unsorted, error);
}

bool sort_class_defs(const struct dex *dex, uint8_t *file, struct error *error)
{
    size_t node_count = (size_t)dex_get_count(dex, DEX_CLASS_DEFS) + 1;
    struct hierarchy hierarchy = {
        .dex = dex,
        .class_of_type = calloc((size_t)dex_get_count(dex, DEX_TYPE_IDS) + 1, sizeof(uint32_t)),
        .nodes = calloc(node_count, sizeof(struct node)),
        .queue = calloc(node_count, sizeof(uint32_t)),
    };
    bool ok = hierarchy.class_of_type && hierarchy.nodes && hierarchy.queue
                  ? reorder_table(&hierarchy, file + dex->sections[DEX_CLASS_DEFS].offset, error)
                  : FAIL_MEMORY(error);
    free(hierarchy.class_of_type);
    free(hierarchy.nodes);
    free(hierarchy.queue);
    array_free(&hierarchy.edges);
    return ok;
}
