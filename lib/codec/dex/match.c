/* Matches by structure first, because a minifier assigns names differently in each build; then by
 * name; and last by position. */
#include "codec/dex/encode.h"

#include "codec/dex/matcher.h"
#include "codec/dex/normalized_item.h"

#define BIT(section) (1U << (section))

constexpr uint32_t STRING_SECTIONS = BIT(DEX_STRING_DATA) | BIT(DEX_STRING_IDS);
/* Items that belong to one class or method are matched more reliably through their owner. */
constexpr uint32_t OWNED_SECTIONS =
    BIT(DEX_CLASS_DEFS) | BIT(DEX_CLASS_DATA) | BIT(DEX_CODE) | BIT(DEX_DIRECTORIES);
constexpr uint32_t ALL_SECTIONS = BIT(ITEM_SECTIONS) - 1;
constexpr uint32_t SHARED_SECTIONS =
    ALL_SECTIONS & ~(STRING_SECTIONS | OWNED_SECTIONS | BIT(DEX_DEBUG_INFO));

constexpr uint32_t MAX_ROUNDS = 4;
constexpr uint32_t MIN_COMMON_PREFIX = 4;

static bool init_side(struct match_side *side, const struct graph *graph, struct arena *arena)
{
    size_t size = graph_count_nodes(graph);
    *side = (struct match_side){
        .graph = graph,
        .matches = arena_alloc_items(arena, size),
        .originals = arena_alloc_items(arena, size),
        .digests = arena_alloc_zeroed(arena, size, sizeof *side->digests),
        .stable_name_hashes =
            arena_alloc_zeroed(arena, graph->first[DEX_TYPE_IDS], sizeof *side->stable_name_hashes),
        .associations =
            (uint32_t (*)[ASSOCIATION_COUNT])arena_alloc_items(arena, size * ASSOCIATION_COUNT),
        .votes = arena_alloc_zeroed(arena, size, sizeof *side->votes),
    };
    if (!side->matches || !side->originals || !side->digests || !side->stable_name_hashes ||
        !side->associations || !side->votes)
        return false;
    for (uint32_t node = 0; node < size; node++)
        side->originals[node] = node;
    match_hash_names(side);
    return true;
}

static bool match_and_propagate(struct matcher *matcher, enum name_mode name_mode,
                                uint32_t sections)
{
    match_unique_digests(matcher, name_mode, sections);
    bool found = matcher->pending.count;
    match_propagate_pairs(matcher, false);
    return found;
}

static void match_in_rounds(struct matcher *matcher, enum name_mode name_mode)
{
    bool found = true;
    for (unsigned round = 0; found && round < MAX_ROUNDS; round++) {
        found = match_and_propagate(matcher, name_mode, SHARED_SECTIONS);
        found |= match_and_propagate(matcher, name_mode, OWNED_SECTIONS);
    }
}

static bool have_common_prefix(const struct matcher *matcher, uint32_t old_node, uint32_t new_node)
{
    struct normalized_item old = {};
    struct normalized_item new = {};
    normalized_read_item(&old, matcher->old.graph->item_index, DEX_STRING_DATA,
                         graph_get_item(matcher->old.graph, old_node));
    normalized_read_item(&new, matcher->new.graph->item_index, DEX_STRING_DATA,
                         graph_get_item(matcher->new.graph, new_node));
    return old.masked_bytes.size >= MIN_COMMON_PREFIX &&
           span_starts_with(new.masked_bytes,
                            (struct span){old.masked_bytes.data, MIN_COMMON_PREFIX});
}

/* Matches unmatched nodes that directly follow a matched pair on both sides. */
static void match_neighbors(struct matcher *matcher, enum dex_section section)
{
    const struct graph *old = matcher->old.graph;
    const struct graph *new = matcher->new.graph;
    uint32_t next = old->first[section];
    for (uint32_t node = new->first[section]; node < new->first[section + 1]; node++) {
        if (is_unmatched(&matcher->new, node) && next < old->first[section + 1] &&
            is_unmatched(&matcher->old, next) &&
            (section != DEX_STRING_DATA || have_common_prefix(matcher, next, node)))
            match_add_pair(matcher, next, node);
        if (matcher->new.matches[node] != NO_ITEM)
            next = matcher->new.matches[node] + 1;
    }
}

static void match_nodes(struct matcher *matcher)
{
    if (matcher->old.graph->item_index->file_count > 1)
        match_find_duplicates(matcher);
    match_find_associations(&matcher->old);
    match_find_associations(&matcher->new);

    match_unique_digests(matcher, EXACT_NAMES, STRING_SECTIONS);
    matcher->pending.count = 0;
    match_in_rounds(matcher, STABLE_NAMES);
    match_in_rounds(matcher, EXACT_NAMES);

    for (uint32_t node = 0; node < graph_count_nodes(matcher->new.graph); node++)
        if (matcher->new.matches[node] != NO_ITEM)
            array_push(&matcher->pending, node);
    match_propagate_pairs(matcher, true);
    match_neighbors(matcher, DEX_STRING_DATA);
    match_unique_digests(matcher, EXACT_NAMES, ALL_SECTIONS);
    match_propagate_pairs(matcher, true);
    for (unsigned section = DEX_TYPE_IDS; section < ITEM_SECTIONS; section++) {
        if (section != DEX_STRING_DATA)
            match_neighbors(matcher, section);
        match_propagate_pairs(matcher, true);
    }
}

/* References to an old node map to its match, unless most of them now refer to another node. */
static void find_reference_targets(struct matcher *matcher, uint32_t *reference_targets)
{
    const struct match_side *old = &matcher->old;
    const struct match_side *new = &matcher->new;
    for (uint32_t node = 0; node < graph_count_nodes(old->graph); node++)
        old->votes[node] = (struct majority_vote){old->matches[old->originals[node]], 0};

    for (uint32_t node = 0; node < graph_count_nodes(new->graph); node++) {
        uint32_t match = new->matches[node];
        if (match == NO_ITEM || !graph_have_same_structure(old->graph, match, new->graph, node))
            continue;
        struct edges old_edges = graph_get_edges(old->graph, match);
        struct edges new_edges = graph_get_edges(new->graph, node);
        for (uint32_t i = 0; i < new_edges.count; i++) {
            uint32_t old_target = old_edges.targets[i];
            uint32_t new_target = new_edges.targets[i];
            if (old_target != NO_ITEM && new_target != NO_ITEM &&
                old->graph->sections[old_target] == new->graph->sections[new_target])
                cast_vote(&old->votes[old_target], new_target, 1);
        }
    }
    for (uint32_t node = 0; node < graph_count_nodes(old->graph); node++)
        reference_targets[node] =
            old->votes[node].lead ? old->votes[node].candidate : old->matches[old->originals[node]];
}

bool match_graphs(struct matching *matching, struct arena *arena, struct error *error)
{
    CLEANUP(arena_free) struct arena scratch = {};
    struct matcher matcher = {};
    matching->sources = arena_alloc_items(arena, graph_count_nodes(matching->new));
    matching->reference_targets = arena_alloc_items(arena, graph_count_nodes(matching->old));
    if (!matching->sources || !matching->reference_targets ||
        !init_side(&matcher.old, matching->old, &scratch) ||
        !init_side(&matcher.new, matching->new, &scratch))
        return FAIL_MEMORY(error);
    matcher.new.matches = matching->sources;
    match_nodes(&matcher);
    find_reference_targets(&matcher, matching->reference_targets);
    bool failed =
        matcher.pending.failed || matcher.voted_nodes.failed || matcher.digest_entries.failed;
    array_free(&matcher.pending);
    array_free(&matcher.voted_nodes);
    array_free(&matcher.digest_entries);
    return !failed || FAIL_MEMORY(error);
}
