/* Loads the sources of a delta: the entries of an installed APK that it is applied to. */
#pragma once

#include "codec/block.h"
#include "codec/codec.h"
#include "rebuild/base_index.h"
#include "rebuild/input.h"

struct delta_sources {
    const struct base_index *base;
    size_t *indices; /* into base->entries */
    size_t count;
    size_t size; /* total uncompressed size */
};

static inline const struct zip_entry *sources_get_entry(const struct delta_sources *sources,
                                                        size_t index)
{
    return &sources->base->entries[sources->indices[index]];
}

/* A codec's input and the memory that backs it. Initialize it with {}, and call sources_unload
 * afterwards, also on failure. */
struct loaded_sources {
    struct codec_input input;
    struct block storage;
    struct buffer subsets[DEX_DELTA_MAX_BASES];
};

/* Allocates loaded->storage ahead of sources_load, so that it can be prefaulted. */
[[nodiscard]] bool sources_reserve(const struct delta_sources *sources, Patchd__Codec codec,
                                   struct loaded_sources *loaded, struct error *error);
/* Concatenates the sources as loaded->input.files[0]. A single stored entry is not copied. */
[[nodiscard]] bool sources_join(const struct delta_sources *sources, struct loaded_sources *loaded,
                                struct error *error);
/* Fills loaded->input for codec_apply. For a dex delta, it reduces every source but the first to
 * the subset that `delta` lists. */
[[nodiscard]] bool sources_load(const struct rebuild_input *input,
                                const struct delta_sources *sources, Patchd__Codec codec,
                                struct delta_reader *delta, struct loaded_sources *loaded,
                                struct error *error);
/* Estimates the peak memory: each source's size, plus the larger of its deflated pages (resident
 * while loading) and the codec's tables (resident while decoding). */
uint64_t sources_estimate_memory(const struct delta_sources *sources, Patchd__Codec codec);
void sources_unload(struct loaded_sources *loaded);
