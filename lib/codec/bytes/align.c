/* A shortest-path search over the offsets of the new file. A path is a sequence of literal and copy
 * segments, and its cost is its estimated compressed size. The search keeps one path that ends in a
 * literal, and one that ends in a copy for each recently found shift (old offset minus new offset).
 * At each offset a path either extends its last segment or restarts it from the cheapest path. */
#include "codec/bytes/suffix_array.h"

/* Estimated costs after compression, in bits. */
constexpr int LITERAL_COST = 6;
constexpr int LITERAL_START_COST = 2;
constexpr int COPY_COST = 40; /* plus the bit length of the change in shift */
constexpr int MISMATCH_COST = 12;
constexpr int ADJACENT_MISMATCH_COST = 10;  /* directly after another mismatch */
constexpr int REPEATED_CORRECTION_COST = 6; /* equal to one of the last two distinct corrections */
constexpr int64_t INFINITE_COST = INT64_MAX / 2;

constexpr size_t COPY_PATH_COUNT = 8;
constexpr size_t MIN_MATCH_SIZE = 6;
constexpr size_t MAX_LOOKUP_STRIDE = 61;
constexpr size_t MIN_SKIPPED_RUN = 32; /* the search skips a run of this many equal bytes */
constexpr size_t MATCH_TAIL_SIZE = 16; /* lookups resume this far before the end of a match */
constexpr size_t HISTORY_SIZE = 256;   /* limits the backward extension of a new path */
constexpr int MAX_EXTENSION_SCORE = 16;
constexpr size_t NO_SEGMENT = SIZE_MAX;

/* A literal or a copy, from `start` in the new file to the next segment's `start`. */
struct segment {
    size_t start;
    ptrdiff_t shift; /* a literal keeps the shift of the preceding copy */
    bool is_literal;
    size_t previous; /* index into search.segments, or NO_SEGMENT */
};

struct path {
    int64_t cost;
    struct segment last;
    size_t segment_index; /* of `last` in search.segments; NO_SEGMENT until the path is cheapest */
    size_t last_used;     /* offset at which a lookup last found it, or it was last cheapest */
    size_t mismatch_end;  /* offset after its latest mismatch */
    uint8_t corrections[2];
};

/* The state of the cheapest path at one offset. */
struct checkpoint {
    int64_t cost;
    ptrdiff_t shift;
    size_t segment_index;
};

struct search {
    struct span old, new;
    struct suffix_array suffixes;
    struct path paths[1 + COPY_PATH_COUNT]; /* paths[0] ends in a literal */
    ARRAY_OF(struct segment) segments;
    struct checkpoint history[HISTORY_SIZE]; /* ring buffer by offset, valid from history_start */
    size_t history_start, next_lookup_offset, failed_lookup_count;
};

static int64_t get_copy_cost(ptrdiff_t previous_shift, ptrdiff_t shift)
{
    return COPY_COST + (64 - __builtin_clzll((uint64_t)llabs(shift - previous_shift) | 1));
}

/* Replaces `path` with `best` plus a new segment at `offset`, if that is cheaper. */
static void restart_path(struct path *path, struct checkpoint best, size_t offset)
{
    struct segment *last = &path->last;
    int64_t cost = best.cost +
                   (last->is_literal ? LITERAL_START_COST : get_copy_cost(best.shift, last->shift));
    if (cost >= path->cost)
        return;
    path->cost = cost;
    path->segment_index = NO_SEGMENT;
    *last = (struct segment){offset, last->is_literal ? best.shift : last->shift, last->is_literal,
                             best.segment_index};
}

static void extend_copy(const struct search *search, struct path *path, size_t offset)
{
    size_t old_offset = offset + (size_t)path->last.shift;
    if (old_offset >= search->old.size) {
        path->cost = INFINITE_COST;
        return;
    }
    uint8_t correction = (uint8_t)(search->new.data[offset] - search->old.data[old_offset]);
    if (!correction)
        return;
    if (correction == path->corrections[0] || correction == path->corrections[1])
        path->cost += REPEATED_CORRECTION_COST;
    else
        path->cost += path->mismatch_end == offset ? ADJACENT_MISMATCH_COST : MISMATCH_COST;
    if (correction != path->corrections[0]) {
        path->corrections[1] = path->corrections[0];
        path->corrections[0] = correction;
    }
    path->mismatch_end = offset + 1;
}

static struct path *record_cheapest_path(struct search *search, size_t offset)
{
    struct path *best = search->paths;
    for (size_t i = 1; i <= COPY_PATH_COUNT; i++)
        if (search->paths[i].cost <= best->cost)
            best = &search->paths[i];
    if (best->segment_index == NO_SEGMENT) {
        best->segment_index = search->segments.count;
        array_push(&search->segments, best->last);
    }
    best->last_used = offset;
    search->history[offset % HISTORY_SIZE] =
        (struct checkpoint){best->cost, best->last.shift, best->segment_index};
    return best;
}

/* Extends a match backward from `offset` until mismatches exhaust the score. Returns its start. */
static size_t extend_backward(const struct search *search, ptrdiff_t shift, size_t offset)
{
    size_t limit = max_size(search->history_start, offset - min_size(offset, HISTORY_SIZE - 1));
    for (int score = MAX_EXTENSION_SCORE; offset > limit && score > 0; offset--) {
        size_t old_offset = offset - 1 + (size_t)shift;
        if (old_offset >= search->old.size)
            break;
        if (search->new.data[offset - 1] != search->old.data[old_offset])
            score -= 2;
        else if (score < MAX_EXTENSION_SCORE)
            score++;
    }
    return offset;
}

/* Adds a copy path for `shift`, unless one exists, in place of the least recently used. */
static void add_path(struct search *search, ptrdiff_t shift, size_t offset)
{
    struct path *evicted = &search->paths[1];
    for (struct path *path = evicted; path <= search->paths + COPY_PATH_COUNT; path++) {
        if (path->last.shift == shift) {
            path->last_used = offset;
            return;
        }
        if (path->last_used < evicted->last_used)
            evicted = path;
    }
    *evicted = (struct path){.cost = INFINITE_COST, .last.shift = shift, .last_used = offset};
    for (size_t earlier = extend_backward(search, shift, offset); earlier < offset; earlier++) {
        restart_path(evicted, search->history[earlier % HISTORY_SIZE], earlier);
        extend_copy(search, evicted, earlier);
    }
}

/* Adds a path for the longest match at `offset`. The stride between lookups grows with the number
 * of failed ones, which bounds the time spent on unrelated data. */
static void look_up_match(struct search *search, ptrdiff_t shift, size_t offset)
{
    if (offset < search->next_lookup_offset)
        return;
    struct match match =
        suffix_array_find_match(&search->suffixes, search->new, offset, offset + (size_t)shift);
    if (match.size < MIN_MATCH_SIZE) {
        search->next_lookup_offset =
            offset + min_size(1 + search->failed_lookup_count++ / 64, MAX_LOOKUP_STRIDE);
        return;
    }
    search->failed_lookup_count /= 2;
    search->next_lookup_offset = offset + match.size - min_size(match.size, MATCH_TAIL_SIZE);
    add_path(search, (ptrdiff_t)match.old_offset - (ptrdiff_t)offset, offset);
}

static size_t count_equal_bytes(const struct search *search, const struct path *path, size_t offset,
                                size_t limit)
{
    size_t old_offset = offset + (size_t)path->last.shift;
    if (path->last.is_literal || old_offset >= search->old.size)
        return 0;
    return count_common_prefix(search->old.data + old_offset, search->new.data + offset,
                               min_size(search->old.size - old_offset, limit));
}

/* Returns the index in search->segments of the cheapest path's last segment. */
static size_t find_cheapest_path(struct search *search)
{
    for (size_t offset = 0;;) {
        struct path *best = record_cheapest_path(search, offset);
        if (offset == search->new.size)
            return best->segment_index;
        size_t run_size = count_equal_bytes(search, best, offset, search->new.size - offset);
        if (run_size >= MIN_SKIPPED_RUN) {
            for (struct path *path = search->paths; path <= search->paths + COPY_PATH_COUNT; path++)
                if (path != best && count_equal_bytes(search, path, offset, run_size) < run_size)
                    path->cost = INFINITE_COST;
            search->history_start = offset += run_size;
            continue;
        }
        if (!run_size)
            look_up_match(search, best->last.shift, offset);
        for (size_t i = 0; i <= COPY_PATH_COUNT; i++)
            restart_path(&search->paths[i], search->history[offset % HISTORY_SIZE], offset);
        search->paths[0].cost += LITERAL_COST;
        for (size_t i = 1; i <= COPY_PATH_COUNT; i++)
            extend_copy(search, &search->paths[i], offset);
        offset++;
    }
}

static int compare_new_offsets(const void *left, const void *right)
{
    const struct match *a = left, *b = right;
    return COMPARE_NUMBERS(a->new_offset, b->new_offset);
}

static void collect_matches(const struct search *search, size_t index, match_array *matches)
{
    for (size_t end = search->new.size; index != NO_SEGMENT;) {
        struct segment segment = search->segments.items[index];
        if (!segment.is_literal && segment.start != end)
            array_push(matches, (struct match){segment.start + (size_t)segment.shift, segment.start,
                                               end - segment.start});
        end = segment.start;
        index = segment.previous;
    }
    array_sort(matches, compare_new_offsets);
}

bool bytes_align(struct span old, struct span new, match_array *matches, struct error *error)
{
    matches->count = 0;
    if (!old.size || !new.size)
        return true;
    if (span_starts_with(old, new))
        return array_push(matches, (struct match){0, 0, new.size}) || FAIL_MEMORY(error);
    struct search search = {.old = old, .new = new};
    for (size_t i = 0; i <= COPY_PATH_COUNT; i++)
        search.paths[i] = (struct path){.last = {.is_literal = !i, .previous = NO_SEGMENT},
                                        .segment_index = NO_SEGMENT};
    bool ok = suffix_array_build(&search.suffixes, old, error);
    size_t last_index = ok ? find_cheapest_path(&search) : NO_SEGMENT;
    block_free(&search.suffixes.offsets);
    ok = ok && array_check(&search.segments, error);
    if (ok)
        collect_matches(&search, last_index, matches);
    array_free(&search.segments);
    return ok && array_check(matches, error);
}
