/* The state that match.c shares with its two strategies: unique digests, and propagation. */
#pragma once

#include "codec/dex/graph.h"

constexpr uint32_t ASSOCIATION_COUNT = 3;

/* A weighted Boyer-Moore majority vote. */
struct majority_vote {
    uint32_t candidate, lead;
};

static inline void cast_vote(struct majority_vote *vote, uint32_t candidate, uint32_t weight)
{
    if (vote->candidate == candidate)
        vote->lead += weight;
    else if (vote->lead >= weight)
        vote->lead -= weight;
    else
        *vote = (struct majority_vote){candidate, weight - vote->lead};
}

/* The old or the new graph. The arrays are indexed by node. */
struct match_side {
    const struct graph *graph;
    uint32_t *matches; /* the matched node on the other side, or NO_ITEM */
    /* The node itself or, if it duplicates a node of an earlier file, that node. */
    uint32_t *originals;
    uint64_t *digests;
    uint64_t *stable_name_hashes; /* for string ids only */
    /* Related nodes that no edge connects: a type and its class def, a method and its code, a
     * member and its annotations. */
    uint32_t (*associations)[ASSOCIATION_COUNT];
    struct majority_vote *votes;
};

struct matcher {
    struct match_side old, new;
    ARRAY_OF(uint32_t) pending;     /* new nodes matched since the last propagation */
    ARRAY_OF(uint32_t) voted_nodes; /* new nodes with votes in this propagation round */
    ARRAY_OF(struct digest_entry) digest_entries; /* storage for a hash table */
};

static inline bool is_unmatched(const struct match_side *side, uint32_t node)
{
    return node != NO_ITEM && side->matches[node] == NO_ITEM && side->originals[node] == node;
}

static inline uint32_t get_edge_target(const struct match_side *side, struct edges edges,
                                       uint32_t index)
{
    return edges.targets[index] == NO_ITEM ? NO_ITEM : side->originals[edges.targets[index]];
}

static inline void match_add_pair(struct matcher *matcher, uint32_t old_node, uint32_t new_node)
{
    matcher->old.matches[old_node] = new_node;
    matcher->new.matches[new_node] = old_node;
    array_push(&matcher->pending, new_node);
}

/* ---- match_digests.c ---- */

/* Whether digests include whole names, or only their stable parts (see stable_name.h). */
enum name_mode { EXACT_NAMES, STABLE_NAMES };

void match_hash_names(struct match_side *side);
/* Sets `originals` on the old side. */
void match_find_duplicates(struct matcher *matcher);
/* In the bit mask `sections`, matches unmatched nodes whose digest occurs once on each side. */
void match_unique_digests(struct matcher *matcher, enum name_mode name_mode, uint32_t sections);

/* ---- propagate_matches.c ---- */

void match_find_associations(struct match_side *side);
/* Matches the edge targets and associations of the pending nodes, transitively. Unless
 * `is_relaxed`, it follows a data item's edges only if none contradicts an existing match. */
void match_propagate_pairs(struct matcher *matcher, bool is_relaxed);
