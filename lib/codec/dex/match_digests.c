/* Matches nodes by digest: a hash of a node's masked bytes and of its edge targets. */
#include "codec/dex/matcher.h"

#include "codec/dex/normalized_item.h"
#include "codec/dex/stable_name.h"

void match_hash_names(struct match_side *side)
{
    const struct graph *graph = side->graph;
    struct normalized_item normalized = {};
    for (uint32_t id = 0; id < graph->item_index->counts[DEX_STRING_IDS]; id++) {
        uint32_t data = graph_get_edges(graph, id).targets[0];
        if (data == NO_ITEM)
            continue;
        normalized_read_item(&normalized, graph->item_index, DEX_STRING_DATA,
                             graph_get_item(graph, data));
        side->stable_name_hashes[id] = stable_name_compute_hash(normalized.masked_bytes);
    }
}

static uint64_t digest_node(const struct match_side *side, bool is_old, uint32_t node,
                            enum name_mode name_mode)
{
    const struct graph *graph = side->graph;
    enum dex_section section = graph->sections[node];
    /* Strings in these sections are constants, which a minifier does not rename. */
    if (section == DEX_CODE || section == DEX_DEBUG_INFO || section == DEX_ENCODED_ARRAYS)
        name_mode = EXACT_NAMES;

    uint64_t digest = graph_mix_hash(graph->nodes[node].hash, graph->nodes[node].line);
    struct edges edges = graph_get_edges(graph, node);
    /* Skips code's first edge, to its debug info, so that moved lines do not prevent a match. */
    for (uint32_t i = section == DEX_CODE; i < edges.count; i++) {
        uint32_t target = get_edge_target(side, edges, i);
        uint64_t target_hash = target;
        if (target == NO_ITEM)
            target_hash = NO_ITEM;
        else if (name_mode == STABLE_NAMES && graph->sections[target] == DEX_STRING_IDS)
            target_hash = side->stable_name_hashes[target];
        else if (side->matches[target] == NO_ITEM)
            target_hash = side->digests[target];
        else if (is_old)
            target_hash = side->matches[target];
        digest = graph_mix_hash(digest, target_hash);
    }
    return digest;
}

/* An entry of an open-addressing hash table of the nodes with each digest. */
struct digest_entry {
    uint64_t digest;
    uint32_t nodes[2]; /* the old and the new node with this digest, NO_ITEM or MULTIPLE_NODES */
};

constexpr uint32_t MULTIPLE_NODES = NO_ITEM - 1;

struct digest_table {
    struct digest_entry *entries;
    size_t mask;
};

static bool reset_table(struct matcher *matcher, size_t count, struct digest_table *table)
{
    size_t size = 4;
    while (size < count + count / 2)
        size *= 2;
    if (!array_reserve(&matcher->digest_entries, size))
        return false;
    *table = (struct digest_table){matcher->digest_entries.items, size - 1};
    memset(table->entries, 0xFF, size * sizeof *table->entries);
    return true;
}

static struct digest_entry *find_entry(struct digest_table table, uint64_t digest)
{
    for (size_t index = (size_t)digest;; index++) {
        struct digest_entry *entry = &table.entries[index & table.mask];
        if (entry->nodes[0] == NO_ITEM && entry->nodes[1] == NO_ITEM)
            entry->digest = digest;
        if (entry->digest == digest)
            return entry;
    }
}

static size_t digest_unmatched_nodes(struct match_side *side, bool is_old, enum dex_section section,
                                     enum name_mode name_mode)
{
    size_t count = 0;
    for (uint32_t node = side->graph->first[section]; node < side->graph->first[section + 1];
         node++) {
        if (is_unmatched(side, node)) {
            side->digests[node] = digest_node(side, is_old, node, name_mode);
            count++;
        }
    }
    return count;
}

static void insert_unmatched_nodes(struct digest_table table, const struct match_side *side,
                                   size_t side_index, enum dex_section section)
{
    for (uint32_t node = side->graph->first[section]; node < side->graph->first[section + 1];
         node++) {
        if (is_unmatched(side, node)) {
            uint32_t *recorded_node = &find_entry(table, side->digests[node])->nodes[side_index];
            *recorded_node = *recorded_node == NO_ITEM ? node : MULTIPLE_NODES;
        }
    }
}

static void match_section(struct matcher *matcher, enum dex_section section, size_t unmatched_count)
{
    struct digest_table table;
    if (!reset_table(matcher, unmatched_count, &table))
        return;
    insert_unmatched_nodes(table, &matcher->old, 0, section);
    insert_unmatched_nodes(table, &matcher->new, 1, section);
    for (size_t i = 0; i <= table.mask; i++) {
        const uint32_t *nodes = table.entries[i].nodes;
        if (nodes[0] < MULTIPLE_NODES && nodes[1] < MULTIPLE_NODES)
            match_add_pair(matcher, nodes[0], nodes[1]);
    }
}

void match_unique_digests(struct matcher *matcher, enum name_mode name_mode, uint32_t sections)
{
    for (size_t i = 0; sections; i++) {
        enum dex_section section = dependency_order[i];
        size_t old_count = digest_unmatched_nodes(&matcher->old, true, section, name_mode);
        size_t new_count = digest_unmatched_nodes(&matcher->new, false, section, name_mode);
        if (old_count && new_count && sections & 1U << section)
            match_section(matcher, section, old_count + new_count);
        sections &= ~(1U << section);
    }
}

void match_find_duplicates(struct matcher *matcher)
{
    struct match_side *old = &matcher->old;
    for (size_t i = 0; dependency_order[i] != DEX_DEBUG_INFO; i++) {
        enum dex_section section = dependency_order[i];
        struct digest_table table;
        if (!reset_table(matcher, digest_unmatched_nodes(old, true, section, EXACT_NAMES), &table))
            return;
        uint32_t first = old->graph->first[section];
        uint32_t first_secondary = first + old->graph->item_index->files[0].sections[section].count;
        for (uint32_t node = first; node < old->graph->first[section + 1]; node++) {
            uint32_t *original = &find_entry(table, old->digests[node])->nodes[0];
            if (*original == NO_ITEM)
                *original = node;
            else if (node >= first_secondary)
                old->originals[node] = *original;
        }
    }
}
