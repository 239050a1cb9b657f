#include "pack/encode/base_matcher.h"

#include "base/text.h"

/* The number of entries on each side of a new name, in name order, that are tried as its match. */
constexpr size_t SEARCH_RADIUS = 16;

struct checksum {
    uint32_t crc32;
    uint64_t size;
    size_t index;
};

static int compare_contents(const void *left, const void *right)
{
    const struct checksum *a = left, *b = right;
    return a->crc32 != b->crc32 ? COMPARE_NUMBERS(a->crc32, b->crc32)
                                : COMPARE_NUMBERS(a->size, b->size);
}

static int compare_checksums(const void *left, const void *right)
{
    const struct checksum *a = left, *b = right;
    int order = compare_contents(a, b);
    return order ? order : COMPARE_NUMBERS(a->index, b->index);
}

static size_t get_common_suffix_length(const char *a, const char *b)
{
    size_t length = 0;
    for (size_t i = strlen(a), j = strlen(b); i && j && a[--i] == b[--j];)
        length++;
    return length;
}

/* Compares `a` and `b` from their last bytes to their first. */
static int compare_reversed(const char *a, const char *b)
{
    size_t length = get_common_suffix_length(a, b), i = strlen(a) - length, j = strlen(b) - length;
    return (i ? (uint8_t)a[i - 1] : 0) - (j ? (uint8_t)b[j - 1] : 0);
}

struct removed_entry {
    const char *name;
    size_t index;
};

static int compare_removed_entries(const void *a, const void *b)
{
    return compare_reversed(((const struct removed_entry *)a)->name,
                            ((const struct removed_entry *)b)->name);
}

/* Returns the index of the first entry whose name is not less than `name`. */
static size_t find_lower_bound(const struct base_index *base, const char *name)
{
    size_t low = 0, high = base->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(base->entries[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t matcher_find_by_name(const struct base_matcher *matcher, const char *name)
{
    const struct base_index *base = &matcher->base;
    size_t index = find_lower_bound(base, name);
    return index < base->count && text_equal(base->entries[index].name, name) ? index : NO_MATCH;
}

size_t matcher_find_unchanged(const struct base_matcher *matcher, const struct target_entry *entry)
{
    return entry->unchanged ? matcher_find_by_name(matcher, entry->name) : NO_MATCH;
}

static void mark_targets(struct base_matcher *matcher, const struct target_output *output)
{
    matcher->has_all_code |= output->role == PATCHD__ROLE__ROLE_CODE;
    for (size_t i = 0; i < output->entry_count; i++) {
        size_t index = matcher_find_by_name(matcher, output->entries[i].name);
        if (index == NO_MATCH)
            continue;
        matcher->has_target[index] = true;
        matcher->is_changed[index] |= !output->entries[i].unchanged;
    }
}

bool matcher_open(struct base_matcher *matcher, const struct apk *apk,
                  const struct target_output *outputs, size_t count, struct error *error)
{
    *matcher = (struct base_matcher){};
    if (!base_index_open(&matcher->base, apk, nullptr, error))
        return false;
    const struct base_index *base = &matcher->base;
    matcher->by_checksum = calloc(base->count + 1, sizeof *matcher->by_checksum);
    matcher->has_target = calloc(base->count + 1, sizeof *matcher->has_target);
    matcher->is_changed = calloc(base->count + 1, sizeof *matcher->is_changed);
    if (!matcher->by_checksum || !matcher->has_target || !matcher->is_changed)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < base->count; i++)
        matcher->by_checksum[i] =
            (struct checksum){base->entries[i].crc32, base->entries[i].size, i};
    qsort(matcher->by_checksum, base->count, sizeof *matcher->by_checksum, compare_checksums);
    for (size_t i = 0; i < count; i++)
        if (outputs[i].base == apk)
            mark_targets(matcher, &outputs[i]);
    for (size_t i = 0; i < base->count; i++)
        if (!matcher->has_target[i])
            array_push(&matcher->removed, (struct removed_entry){base->entries[i].name, i});
    array_sort(&matcher->removed, compare_removed_entries);
    return array_check(&matcher->removed, error);
}

void matcher_close(struct base_matcher *matcher)
{
    base_index_close(&matcher->base);
    FOR_EACH (candidate, &matcher->dex_candidates)
        sources_unload(&candidate->file);
    array_free(&matcher->dex_candidates);
    free(matcher->by_checksum);
    array_free(&matcher->removed);
    free(matcher->has_target);
    free(matcher->is_changed);
}

/* Returns the length of the common prefix, or 0 if the directories or the extensions differ. */
static size_t get_name_similarity(const char *a, const char *b)
{
    size_t length = 0;
    while (a[length] && a[length] == b[length])
        length++;
    const char *extension = strrchr(a, '.');
    bool is_similar = extension && text_ends_with(b, extension) && !strchr(a + length, '/') &&
                      !strchr(b + length, '/');
    return is_similar ? length : 0;
}

/* A source over twice the size of the target costs the device more than it can save. */
static bool is_worth_loading(const struct base_matcher *matcher, size_t index, uint64_t new_size)
{
    return matcher->base.entries[index].size <= 2 * new_size;
}

/* Finds the removed entry with the same file name and the longest common path suffix. */
static size_t find_in_other_directory(const struct base_matcher *matcher, const char *name,
                                      uint64_t size)
{
    const char *slash = strrchr(name, '/');
    size_t low = 0;
    for (size_t high = matcher->removed.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_reversed(matcher->removed.items[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    size_t best_index = NO_MATCH, min_length = slash ? strlen(slash) : SIZE_MAX;
    for (size_t i = low - min_size(low, 1); i < min_size(low + 1, matcher->removed.count); i++) {
        struct removed_entry removed_entry = matcher->removed.items[i];
        size_t length = get_common_suffix_length(removed_entry.name, name);
        if (length >= min_length && is_worth_loading(matcher, removed_entry.index, size)) {
            best_index = removed_entry.index;
            min_length = length + 1;
        }
    }
    return best_index;
}

static size_t find_in_same_directory(const struct base_matcher *matcher, const char *name,
                                     uint64_t size)
{
    const struct base_index *base = &matcher->base;
    size_t name_index = find_lower_bound(base, name), best_index = NO_MATCH, best_score = 0;
    for (size_t i = name_index - min_size(name_index, SEARCH_RADIUS);
         i < min_size(base->count, name_index + SEARCH_RADIUS); i++) {
        if (matcher->has_target[i] || !is_worth_loading(matcher, i, size))
            continue;
        size_t score = get_name_similarity(name, base->entries[i].name);
        if (score > best_score) {
            best_index = i;
            best_score = score;
        }
    }
    return best_index;
}

size_t matcher_find_renamed(const struct base_matcher *matcher, const struct target_entry *entry)
{
    if (!entry->entry || !entry->entry->size)
        return NO_MATCH;
    struct checksum key = {entry->entry->crc32, entry->entry->size, 0};
    const struct checksum *identical =
        bsearch(&key, matcher->by_checksum, matcher->base.count, sizeof key, compare_contents);
    if (identical)
        return identical->index;
    size_t moved_index = find_in_other_directory(matcher, entry->name, key.size);
    return moved_index != NO_MATCH ? moved_index
                                   : find_in_same_directory(matcher, entry->name, key.size);
}
