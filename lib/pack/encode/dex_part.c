#include "pack/encode/dex_part.h"

#include "base/text.h"
#include "codec/codec.h"
#include "codec/dex/dex_delta_encode.h"
#include "codec/parallel.h"
#include "format/apk/distribution.h"
#include "rebuild/recipe.h"

/* A class can have moved only out of a dex file that was changed or removed. */
static bool is_candidate(const struct base_matcher *matcher, size_t index)
{
    const struct zip_entry *entry = &matcher->base.entries[index];
    return text_ends_with(entry->name, ".dex") && apk_entry_is_invariant(entry) &&
           entry->size <= MAX_PART_SIZE / DEX_DELTA_MAX_BASES &&
           (matcher->is_changed[index] || (matcher->has_all_code && !matcher->has_target[index]));
}

static bool load_candidate(void *context, size_t index, struct error *error)
{
    struct base_matcher *matcher = context;
    struct dex_candidate *candidate = &matcher->dex_candidates.items[index];
    struct delta_sources source = {&matcher->base, &candidate->index, 1,
                                   (size_t)matcher->base.entries[candidate->index].size};
    return sources_join(&source, &candidate->file, error);
}

bool dex_part_load_candidates(struct base_matcher *matcher, struct error *error)
{
    for (size_t i = 0; i < matcher->base.count; i++)
        if (is_candidate(matcher, i))
            array_push(&matcher->dex_candidates, (struct dex_candidate){.index = i});
    return array_check(&matcher->dex_candidates, error) &&
           parallel_for(matcher->dex_candidates.count, load_candidate, matcher, error);
}

/* Rotates the candidates so that `match_index` is first, because the first one wins ties. */
static bool select_sources(const struct base_matcher *matcher, size_t match_index, struct span new,
                           struct delta_sources *sources, struct codec_input *old,
                           struct error *error)
{
    size_t count = matcher->dex_candidates.count, first = 0, selected[DEX_DELTA_MAX_BASES];
    struct span *files = calloc(count + 1, sizeof *files);
    if (!files)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++)
        if (matcher->dex_candidates.items[i].index == match_index)
            first = i;
    for (size_t i = 0; i < count; i++)
        files[i] = matcher->dex_candidates.items[(first + i) % count].file.input.files[0];
    sources->count = old->count = dex_delta_select_bases(files, count, new, selected);
    for (size_t i = 0; count && i < old->count; i++) {
        old->files[i] = files[selected[i]];
        sources->indices[i] = matcher->dex_candidates.items[(first + selected[i]) % count].index;
    }
    free(files);
    return true;
}

/* Checks that `delta` decodes to `new`: the codec parses some files that it cannot reproduce. */
static bool check_round_trip(const struct delta_sources *sources, const struct delta *delta,
                             struct span new, struct error *error)
{
    struct delta_reader reader;
    delta_init_reader(delta, &reader);
    struct loaded_sources old = {};
    struct block rebuilt = {};
    bool ok =
        sources_load(&(struct rebuild_input){}, sources, PATCHD__CODEC__CODEC_DEX, &reader, &old,
                     error) &&
        block_allocate(&rebuilt, new.size, error) &&
        codec_apply(PATCHD__CODEC__CODEC_DEX, &old.input, &reader, rebuilt.data, new.size, error) &&
        (span_equal(block_get_span(rebuilt), new) ||
         FAIL(error, ERROR_UNSUPPORTED, "the dex codec cannot reproduce the file"));
    block_free(&rebuilt);
    sources_unload(&old);
    return ok;
}

bool dex_part_encode(const struct base_matcher *matcher, size_t match_index, struct span new,
                     struct delta_sources *sources, struct delta *delta, bool *is_encoded,
                     struct error *error)
{
    *is_encoded = false;
    struct codec_input old;
    if (!span_starts_with(new, SPAN_OF("dex\n")))
        return true;
    if (!select_sources(matcher, match_index, new, sources, &old, error))
        return false;
    if (!old.count)
        return true;
    *is_encoded = codec_encode(PATCHD__CODEC__CODEC_DEX, &old, new, delta, error) &&
                  check_round_trip(sources, delta, new, error);
    if (!*is_encoded)
        delta_free(delta);
    return *is_encoded || error->code != ERROR_SYSTEM;
}
