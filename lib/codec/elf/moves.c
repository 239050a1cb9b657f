/* Selects moves by dynamic programming over the distinct votes, in order of address. */
#include "codec/elf/encode.h"

/* Estimated bytes to correct one mispredicted reference, and to encode one move. */
constexpr int VOTE_SCORE = 2;
constexpr int MOVE_COST = 3;
constexpr uint32_t NO_INDEX = UINT32_MAX;

/* A distinct vote. find_best_chain extends it to the best chain of votes that ends with it. */
struct candidate {
    struct move move;
    int64_t score;     /* of its duplicates; then of the chain */
    uint32_t previous; /* the preceding candidate of equal distance; then that in the chain */
};

typedef ARRAY_OF(struct candidate) candidate_array;

static int compare_moves(const void *left, const void *right)
{
    const struct move *a = left, *b = right;
    return a->start != b->start ? COMPARE_NUMBERS(a->start, b->start)
                                : COMPARE_NUMBERS(a->distance, b->distance);
}

static int compare_keys(const void *left, const void *right)
{
    return COMPARE_NUMBERS(load_u64(left), load_u64(right));
}

static bool count_votes(move_array *votes, candidate_array *candidates, struct error *error)
{
    array_sort(votes, compare_moves);
    FOR_EACH (vote, votes)
        if (candidates->count && compare_moves(vote - 1, vote) == 0)
            candidates->items[candidates->count - 1].score += VOTE_SCORE;
        else
            array_push(candidates, (struct candidate){*vote, VOTE_SCORE, NO_INDEX});
    return array_check(candidates, error);
}

static bool link_equal_distances(candidate_array *candidates, struct error *error)
{
    AUTO_FREE ARRAY_OF(uint64_t) keys = {}; /* distance << 32 | index */
    for (size_t i = 0; i < candidates->count; i++)
        array_push(&keys, (uint64_t)candidates->items[i].move.distance << 32 | i);
    array_sort(&keys, compare_keys);
    for (size_t i = 1; i < keys.count; i++)
        if (keys.items[i] >> 32 == keys.items[i - 1] >> 32)
            candidates->items[(uint32_t)keys.items[i]].previous = (uint32_t)keys.items[i - 1];
    return array_check(&keys, error);
}

static int64_t get_score(const struct candidate *candidates, uint32_t index)
{
    return index == NO_INDEX ? 0 : candidates[index].score;
}

/* Returns the index of the last candidate in the chain with the highest score, or NO_INDEX. */
static uint32_t find_best_chain(struct candidate *candidates, size_t count)
{
    uint32_t best = NO_INDEX, best_at_lower_address = NO_INDEX;
    for (uint32_t i = 0; i < count; i++) {
        struct candidate *candidate = &candidates[i];
        if (i && candidate->move.start != candidate[-1].move.start)
            best_at_lower_address = best;
        int64_t new_move_score = get_score(candidates, best_at_lower_address) - MOVE_COST;
        if (candidate->previous != NO_INDEX &&
            candidates[candidate->previous].score >= new_move_score) {
            candidate->score += candidates[candidate->previous].score;
        } else {
            candidate->score += new_move_score;
            candidate->previous = best_at_lower_address;
        }
        if (candidate->score > get_score(candidates, best))
            best = i;
    }
    return best;
}

bool elf_delta_select_moves(move_array *votes, move_array *moves, struct error *error)
{
    AUTO_FREE candidate_array candidates = {};
    if (!array_check(votes, error) || !count_votes(votes, &candidates, error) ||
        !link_equal_distances(&candidates, error))
        return false;
    moves->count = 0;
    struct candidate *items = candidates.items;
    for (uint32_t i = find_best_chain(items, candidates.count); i != NO_INDEX;) {
        struct move move = items[i].move;
        i = items[i].previous;
        if (move.distance != (i == NO_INDEX ? 0 : items[i].move.distance))
            array_push(moves, move);
    }
    array_sort(moves, compare_moves);
    return array_check(moves, error);
}
