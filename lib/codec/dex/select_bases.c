/* Selects the old files of a delta, and the classes to use from the secondary ones. Classes are
 * compared by fingerprints, which omit minified names so that they are stable between builds. */
#include "codec/dex/encode.h"

#include "codec/dex/dex_delta_encode.h"
#include "codec/dex/stable_name.h"
#include "format/dex/item.h"

/* Decoding time grows with each old file's size. A secondary file must therefore supply classes,
 * found in no better file, that weigh more than MIN_GAIN and than its size / GAIN_DIVISOR. */
constexpr uint32_t GAIN_DIVISOR = 2048;
constexpr uint32_t MIN_GAIN = 256;
constexpr uint32_t MEMBER_WEIGHT = 16;

struct fingerprint {
    uint64_t name, body; /* a match of either hash identifies the class */
    uint64_t weight;     /* approximate size in bytes */
};

/* Initialize with {}. */
struct fingerprints {
    ARRAY_OF(struct fingerprint) classes; /* by class def index */
    ARRAY_OF(uint64_t) hashes;            /* every `name` and `body`, sorted */
};

static int compare_hashes(const void *left, const void *right)
{
    return COMPARE_NUMBERS(load_u64(left), load_u64(right));
}

static struct fingerprint fingerprint_class(const struct dex *dex, uint32_t index)
{
    struct dex_class class = dex_get_class(dex, index);
    struct span name = dex_get_type(dex, class.type);
    struct fingerprint fingerprint = {.body = stable_name_compute_hash(name),
                                      .weight = MEMBER_WEIGHT};
    struct dex_members members = dex_open_members(dex->bytes, class.data_offset);
    while (dex_next_member(&members)) {
        struct cursor cursor = cursor_at(dex->bytes, members.code_offset);
        struct dex_code code = members.code_offset ? dex_read_code(&cursor) : (struct dex_code){};
        /* The sum is independent of member order, which renaming changes. */
        fingerprint.body += graph_mix_hash(graph_mix_hash(members.access_flags, code.registers),
                                           code.instructions.size);
        fingerprint.weight += MEMBER_WEIGHT + code.instructions.size;
    }
    fingerprint.name = stable_name_is_generated(name) ? fingerprint.body : graph_hash_bytes(name);
    return fingerprint;
}

static void add_class(struct fingerprints *fingerprints, struct fingerprint class)
{
    array_push(&fingerprints->classes, class);
    array_push(&fingerprints->hashes, class.name);
    array_push(&fingerprints->hashes, class.body);
}

static void fingerprint_file(struct span file, struct fingerprints *fingerprints)
{
    struct dex dex;
    struct error ignored_error;
    if (!dex_open(file, 0, &dex, &ignored_error))
        return;
    /* Bounds the time. Only classes that share their class data can exceed this weight. */
    uint64_t max_weight = MEMBER_WEIGHT * (uint64_t)file.size;
    uint64_t weight = 0;
    for (uint32_t i = 0; weight < max_weight && i < dex_get_count(&dex, DEX_CLASS_DEFS); i++) {
        struct fingerprint class = fingerprint_class(&dex, i);
        weight += class.weight;
        add_class(fingerprints, class);
    }
    array_sort(&fingerprints->hashes, compare_hashes);
}

static void free_fingerprints(struct fingerprints *fingerprints)
{
    array_free(&fingerprints->classes);
    array_free(&fingerprints->hashes);
}

static bool has_class(const struct fingerprints *fingerprints, struct fingerprint class)
{
    return array_find(&fingerprints->hashes, &class.name, compare_hashes) ||
           array_find(&fingerprints->hashes, &class.body, compare_hashes);
}

/* Returns the total weight of the classes in `needed` that `old` has. */
static uint64_t sum_shared_weight(const struct fingerprints *needed, const struct fingerprints *old)
{
    uint64_t weight = 0;
    FOR_EACH (class, &needed->classes)
        weight += has_class(old, *class) ? class->weight : 0;
    return weight;
}

static void remove_shared_classes(struct fingerprints *needed, const struct fingerprints *old)
{
    struct fingerprint *classes = needed->classes.items;
    size_t count = needed->classes.count;
    needed->classes.count = needed->hashes.count = 0;
    for (size_t i = 0; i < count; i++)
        if (!has_class(old, classes[i]))
            add_class(needed, classes[i]);
    array_sort(&needed->hashes, compare_hashes);
}

/* Returns the index of the candidate with the highest gain, or `count` if none qualifies. */
static size_t find_best_candidate(const struct span *candidates,
                                  const struct fingerprints *fingerprints, size_t count,
                                  const struct fingerprints *needed, bool is_secondary)
{
    size_t best = count;
    uint64_t best_gain = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t gain = sum_shared_weight(needed, &fingerprints[i]);
        size_t penalty = max_size(MIN_GAIN, candidates[i].size / GAIN_DIVISOR);
        gain = gain > penalty ? gain - penalty : 0;
        bool qualifies = is_secondary ? gain > 0 : dex_has_magic(candidates[i]);
        if (qualifies && (best == count || gain > best_gain)) {
            best = i;
            best_gain = gain;
        }
    }
    return best;
}

size_t dex_delta_select_bases(const struct span *candidates, size_t count, struct span new_file,
                              size_t selected[DEX_DELTA_MAX_BASES])
{
    struct fingerprints *fingerprints =
        dex_has_magic(new_file) ? calloc(count + 1, sizeof *fingerprints) : nullptr;
    if (!fingerprints)
        return 0;
    for (size_t i = 0; i <= count; i++)
        fingerprint_file(i < count ? candidates[i] : new_file, &fingerprints[i]);

    size_t selected_count = 0;
    for (; selected_count < DEX_DELTA_MAX_BASES; selected_count++) {
        size_t best = find_best_candidate(candidates, fingerprints, count, &fingerprints[count],
                                          selected_count > 0);
        if (best == count)
            break;
        selected[selected_count] = best;
        remove_shared_classes(&fingerprints[count], &fingerprints[best]);
    }
    for (size_t i = 0; i <= count; i++)
        free_fingerprints(&fingerprints[i]);
    free(fingerprints);
    return selected_count;
}

static void write_classes(const struct fingerprints *old, const struct fingerprints *needed,
                          struct buffer *stream)
{
    size_t next = 0;
    for (size_t i = 0; i < old->classes.count; i++) {
        if (has_class(needed, old->classes.items[i])) {
            buffer_uleb(stream, i - next + 1);
            next = i + 1;
        }
    }
    buffer_u8(stream, 0);
}

bool subset_write_class_lists(const struct span *old_files, size_t old_count, struct span new_file,
                              struct buffer *stream, struct error *error)
{
    if (old_count == 1)
        return true;
    CLEANUP(free_fingerprints) struct fingerprints needed = {};
    fingerprint_file(new_file, &needed);
    for (size_t i = 0; i < old_count; i++) {
        CLEANUP(free_fingerprints) struct fingerprints old = {};
        fingerprint_file(old_files[i], &old);
        if (i)
            write_classes(&old, &needed, stream);
        remove_shared_classes(&needed, &old);
        stream->failed |= old.classes.failed || old.hashes.failed;
    }
    stream->failed |= needed.classes.failed || needed.hashes.failed;
    return buffer_check(stream, error);
}
