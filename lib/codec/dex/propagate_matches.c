/* Extends the matching: each matched pair votes for matching the nodes that it refers to. */
#include "codec/dex/matcher.h"

/* Vote weights. An association is stronger evidence than an edge. Edges from class data are the
 * weakest, because renaming reorders members. */
constexpr uint32_t ASSOCIATION_WEIGHT = 4;
constexpr uint32_t EDGE_WEIGHT = 2;
constexpr uint32_t MEMBER_WEIGHT = 1;

static void associate_members(struct match_side *side, uint32_t node)
{
    const uint8_t *sections = side->graph->sections;
    struct edges edges = graph_get_edges(side->graph, node);
    for (uint32_t i = 1; i < edges.count; i++) {
        uint32_t member = get_edge_target(side, edges, i - 1);
        uint32_t data = get_edge_target(side, edges, i);
        if (member == NO_ITEM || data == NO_ITEM || sections[member] >= DEX_TABLE_COUNT ||
            sections[data] < DEX_TABLE_COUNT)
            continue;
        if (sections[data] == DEX_CODE) {
            side->associations[member][0] = data;
            side->associations[data][0] = member;
        } else {
            side->associations[member][sections[data] == DEX_ANNOTATION_SETS ? 1 : 2] = data;
        }
    }
}

void match_find_associations(struct match_side *side)
{
    const struct graph *graph = side->graph;
    for (uint32_t node = 0; node < graph_count_nodes(graph); node++) {
        enum dex_section section = graph->sections[node];
        if (section == DEX_CLASS_DATA || section == DEX_DIRECTORIES)
            associate_members(side, node);
        if (section != DEX_CLASS_DEFS)
            continue;
        uint32_t type = get_edge_target(side, graph_get_edges(graph, node), 0);
        if (type != NO_ITEM)
            side->associations[type][0] = node;
    }
}

/* Votes for matching two nodes, if both are unmatched and in the same section. */
static void vote_for_pair(struct matcher *matcher, uint32_t old_node, uint32_t new_node,
                          uint32_t weight)
{
    if (!is_unmatched(&matcher->new, new_node) || !is_unmatched(&matcher->old, old_node) ||
        matcher->old.graph->sections[old_node] != matcher->new.graph->sections[new_node])
        return;
    struct majority_vote *vote = &matcher->new.votes[new_node];
    if (!vote->lead)
        array_push(&matcher->voted_nodes, new_node);
    cast_vote(vote, old_node, weight);
}

/* Whether no pair of corresponding edges contradicts an existing match. Ignores strings, because a
 * minifier may have given a matched name to something else. */
static bool are_edges_consistent(const struct matcher *matcher, struct edges old, struct edges new)
{
    for (uint32_t i = 0; i < new.count; i++) {
        uint32_t old_target = get_edge_target(&matcher->old, old, i);
        uint32_t new_target = new.targets[i];
        if (old_target == NO_ITEM || new_target == NO_ITEM ||
            matcher->new.graph->sections[new_target] == DEX_STRING_IDS)
            continue;
        uint32_t match = matcher->new.matches[new_target];
        if (match == NO_ITEM ? matcher->old.matches[old_target] != NO_ITEM : match != old_target)
            return false;
    }
    return true;
}

/* Votes for matching the unmatched targets of two edge lists, in order. */
static void vote_for_unmatched(struct matcher *matcher, struct edges old, struct edges new)
{
    uint32_t i = 0;
    for (uint32_t j = 0; j < new.count; j++) {
        if (!is_unmatched(&matcher->new, new.targets[j]))
            continue;
        while (i < old.count &&
               !is_unmatched(&matcher->old, get_edge_target(&matcher->old, old, i)))
            i++;
        if (i < old.count)
            vote_for_pair(matcher, get_edge_target(&matcher->old, old, i++), new.targets[j],
                          MEMBER_WEIGHT);
    }
}

static void vote_for_neighbors(struct matcher *matcher, uint32_t new_node, bool is_relaxed)
{
    const struct match_side *old = &matcher->old;
    const struct match_side *new = &matcher->new;
    uint32_t old_node = new->matches[new_node];
    for (size_t i = 0; i < ASSOCIATION_COUNT; i++)
        vote_for_pair(matcher, old->associations[old_node][i], new->associations[new_node][i],
                      ASSOCIATION_WEIGHT);

    enum dex_section section = new->graph->sections[new_node];
    struct edges old_edges = graph_get_edges(old->graph, old_node);
    struct edges new_edges = graph_get_edges(new->graph, new_node);
    if (section == DEX_CODE)
        vote_for_pair(matcher, get_edge_target(old, old_edges, 0), new_edges.targets[0],
                      ASSOCIATION_WEIGHT);

    bool has_fixed_fields = section < DEX_TABLE_COUNT;
    if (has_fixed_fields || graph_have_same_structure(old->graph, old_node, new->graph, new_node)) {
        if (!has_fixed_fields && !is_relaxed &&
            !are_edges_consistent(matcher, old_edges, new_edges))
            return;
        for (uint32_t i = 0; i < new_edges.count; i++)
            vote_for_pair(matcher, get_edge_target(old, old_edges, i), new_edges.targets[i],
                          section == DEX_CLASS_DATA ? MEMBER_WEIGHT : EDGE_WEIGHT);
    } else if (is_relaxed &&
               (section == DEX_ANNOTATION_SETS || section == DEX_ANNOTATION_SET_LISTS)) {
        vote_for_unmatched(matcher, old_edges, new_edges);
    }
}

/* Matches each old node with the new node in whose vote it has the largest lead. */
static void count_votes(struct matcher *matcher)
{
    FOR_EACH (node, &matcher->voted_nodes) {
        struct majority_vote vote = matcher->new.votes[*node];
        struct majority_vote *best_vote = &matcher->old.votes[vote.candidate];
        if (vote.lead > best_vote->lead)
            *best_vote = (struct majority_vote){*node, vote.lead};
    }
    FOR_EACH (node, &matcher->voted_nodes) {
        struct majority_vote *vote = &matcher->new.votes[*node];
        if (vote->lead && matcher->old.votes[vote->candidate].candidate == *node)
            match_add_pair(matcher, vote->candidate, *node);
        vote->lead = 0;
    }
}

void match_propagate_pairs(struct matcher *matcher, bool is_relaxed)
{
    while (matcher->pending.count) {
        matcher->voted_nodes.count = 0;
        FOR_EACH (node, &matcher->pending)
            vote_for_neighbors(matcher, *node, is_relaxed);
        matcher->pending.count = 0;
        count_votes(matcher);
    }
}
