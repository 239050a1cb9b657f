#include "rebuild/sources.h"

static bool is_single_stored_entry(const struct delta_sources *sources)
{
    return sources->count == 1 && sources_get_entry(sources, 0)->stored;
}

static bool reserve_storage(struct loaded_sources *loaded, size_t size, struct error *error)
{
    if (loaded->storage.data && loaded->storage.size >= size)
        return true;
    block_free(&loaded->storage);
    return block_allocate(&loaded->storage, size, error);
}

bool sources_reserve(const struct delta_sources *sources, Patchd__Codec codec,
                     struct loaded_sources *loaded, struct error *error)
{
    size_t size =
        codec == PATCHD__CODEC__CODEC_DEX || is_single_stored_entry(sources) ? 0 : sources->size;
    for (size_t i = 0; codec == PATCHD__CODEC__CODEC_DEX && i < sources->count; i++)
        if (!sources_get_entry(sources, i)->stored)
            size = max_size(size, (size_t)sources_get_entry(sources, i)->size);
    return reserve_storage(loaded, size, error);
}

bool sources_join(const struct delta_sources *sources, struct loaded_sources *loaded,
                  struct error *error)
{
    loaded->input.count = 1;
    if (is_single_stored_entry(sources))
        return zip_get_packed_bytes(sources->base->zip, sources_get_entry(sources, 0),
                                    loaded->input.files, error);
    if (!reserve_storage(loaded, sources->size, error))
        return false;
    loaded->input.files[0] = (struct span){loaded->storage.data, sources->size};
    uint8_t *output = loaded->storage.data;
    for (size_t i = 0; i < sources->count; output += sources_get_entry(sources, i++)->size)
        if (!zip_extract_to(sources->base->zip, sources_get_entry(sources, i), output, error))
            return false;
    return true;
}

static bool load_single_source(const struct delta_sources *sources, size_t index,
                               struct loaded_sources *loaded, struct error *error)
{
    struct delta_sources single = {sources->base, sources->indices + index, 1,
                                   (size_t)sources_get_entry(sources, index)->size};
    return sources_join(&single, loaded, error);
}

bool sources_load(const struct rebuild_input *input, const struct delta_sources *sources,
                  Patchd__Codec codec, struct delta_reader *delta, struct loaded_sources *loaded,
                  struct error *error)
{
    if (codec != PATCHD__CODEC__CODEC_DEX)
        return sources_join(sources, loaded, error);
    if (!sources->count || sources->count > DEX_DELTA_MAX_BASES)
        return FAIL(error, ERROR_LIMIT, "a dex delta must have from 1 to %d sources",
                    DEX_DELTA_MAX_BASES);
    for (size_t i = 1; i < sources->count; i++) {
        if (!load_single_source(sources, i, loaded, error) ||
            !dex_delta_extract_subset(loaded->input.files[0], delta->streams + FIRST_CODEC_STREAM,
                                      &loaded->subsets[i], error))
            return false;
        loaded->input.files[i] = buffer_span(&loaded->subsets[i]);
        rebuild_input_drop_pages(input);
    }
    if (!load_single_source(sources, 0, loaded, error))
        return false;
    loaded->input.count = sources->count;
    return true;
}

uint64_t sources_estimate_memory(const struct delta_sources *sources, Patchd__Codec codec)
{
    uint64_t sum = 0, largest = 0;
    for (size_t i = 0; i < sources->count; i++) {
        const struct zip_entry *entry = sources_get_entry(sources, i);
        uint64_t table_size = entry->size * 3 / 8;
        uint64_t mapped_size = entry->stored && sources->count == 1 ? 0 : entry->packed_size;
        uint64_t size = entry->size + (mapped_size > table_size ? mapped_size : table_size);
        sum += size;
        largest = size > largest ? size : largest;
    }
    return codec == PATCHD__CODEC__CODEC_DEX ? largest : sum;
}

void sources_unload(struct loaded_sources *loaded)
{
    block_free(&loaded->storage);
    for (size_t i = 0; i < DEX_DELTA_MAX_BASES; i++)
        buffer_free(&loaded->subsets[i]);
}
