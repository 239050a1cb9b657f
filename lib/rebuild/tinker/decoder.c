#include "rebuild/tinker/decoder.h"

static const struct zip_entry *find_entry(const struct zip *zip, const char *zip_name,
                                          const char *name, struct error *error)
{
    const struct zip_entry *entry = zip_find(zip, name);
    if (!entry)
        error_set(error, ERROR_MALFORMED, "%s has no %s", zip_name, name);
    else if (entry->size > MAX_ENTRY_SIZE)
        error_set(error, ERROR_LIMIT, "%s is larger than %d MiB", name, MAX_ENTRY_SIZE >> 20);
    else
        return entry;
    return nullptr;
}

static bool extract_entry(const struct zip *zip, const char *zip_name, const char *name,
                          struct block *result, struct error *error)
{
    const struct zip_entry *entry = find_entry(zip, zip_name, name, error);
    return entry && block_allocate(result, (size_t)entry->size, error) &&
           zip_extract_to(zip, entry, result->data, error);
}

bool tinker_extract_nested_dex(struct span jar, struct block *result, struct error *error)
{
    CLEANUP(zip_close) struct zip zip = {};
    return zip_open(jar, &zip, error) &&
           extract_entry(&zip, "the nested zip", DEX_IN_JAR, result, error);
}

static const struct zip *get_source_zip(const struct tinker_inputs *inputs,
                                        const Patchd__TinkerEntry *recipe)
{
    return recipe->method == PATCHD__TINKER_ENTRY__METHOD__METHOD_FROM_PAYLOAD ? &inputs->patch
                                                                               : inputs->base;
}

static const struct zip_entry *find_source(const struct tinker_inputs *inputs,
                                           const Patchd__TinkerEntry *recipe, struct error *error)
{
    const struct zip *zip = get_source_zip(inputs, recipe);
    return find_entry(zip, zip == inputs->base ? "the base APK" : "the Tinker patch",
                      recipe->source, error);
}

size_t tinker_get_source_size(const struct tinker_inputs *inputs, const Patchd__TinkerEntry *recipe)
{
    struct error ignored;
    const struct zip_entry *source = find_source(inputs, recipe, &ignored);
    return source ? (size_t)source->size : 0;
}

static bool open_diff(struct tinker_decoder *decoder, struct error *error)
{
    if (!extract_entry(&decoder->inputs->patch, "the Tinker patch", decoder->recipe->source,
                       &decoder->diff, error))
        return false;
    bool is_dex = decoder->recipe->method == PATCHD__TINKER_ENTRY__METHOD__METHOD_DXDIFF;
    if (is_dex ? !dxdiff_open(block_get_span(decoder->diff), &decoder->dxdiff, error)
               : !bsdiff_open(block_get_span(decoder->diff), &decoder->bsdiff, error))
        return false;
    uint64_t size = is_dex ? decoder->dxdiff.new_size : decoder->bsdiff.new_size;
    decoder->result_size = (size_t)size;
    return size <= MAX_ENTRY_SIZE ||
           FAIL(error, ERROR_LIMIT, "it would be larger than %d MiB", MAX_ENTRY_SIZE >> 20);
}

bool tinker_decoder_open(const struct tinker_inputs *inputs, const Patchd__TinkerEntry *recipe,
                         struct tinker_decoder *decoder, struct error *error)
{
    *decoder = (struct tinker_decoder){.inputs = inputs, .recipe = recipe};
    const struct zip_entry *source = find_source(inputs, recipe, error);
    if (!source)
        return false;
    switch (recipe->method) {
    case PATCHD__TINKER_ENTRY__METHOD__METHOD_FROM_PAYLOAD:
    case PATCHD__TINKER_ENTRY__METHOD__METHOD_FROM_BASE:
        decoder->result_size = (size_t)source->size;
        decoder->source_memory = source->packed_size;
        return true;
    case PATCHD__TINKER_ENTRY__METHOD__METHOD_BSDIFF:
    case PATCHD__TINKER_ENTRY__METHOD__METHOD_DXDIFF:
        /* The extra quarter is for the relocation tables. */
        decoder->source_memory = source->size + source->size / 4;
        return open_diff(decoder, error) &&
               block_allocate(&decoder->old, (size_t)source->size, error);
    default:
        return FAIL(error, ERROR_UNSUPPORTED,
                    "it is made in a way that this release does not know");
    }
}

static bool extract_source(const struct tinker_decoder *decoder, uint8_t *output,
                           struct error *error)
{
    const struct zip *zip = get_source_zip(decoder->inputs, decoder->recipe);
    bool ok = zip_extract_to(zip, zip_find(zip, decoder->recipe->source), output, error);
    rebuild_input_drop_pages(decoder->inputs->rebuild_input);
    return ok;
}

bool tinker_decoder_load(struct tinker_decoder *decoder, struct error *error)
{
    if (!decoder->diff.data)
        return true;
    bool ok = extract_source(decoder, decoder->old.data, error);
    if (!ok || !decoder->recipe->nested)
        return ok;
    struct block jar = decoder->old;
    decoder->old = (struct block){};
    ok = tinker_extract_nested_dex(block_get_span(jar), &decoder->old, error);
    block_free(&jar);
    return ok;
}

bool tinker_decoder_apply(const struct tinker_decoder *decoder, uint8_t *result,
                          struct error *error)
{
    const Patchd__TinkerEntry *recipe = decoder->recipe;
    if (recipe->method == PATCHD__TINKER_ENTRY__METHOD__METHOD_BSDIFF)
        return bsdiff_apply(&decoder->bsdiff, block_get_span(decoder->old), result, error);
    if (recipe->method == PATCHD__TINKER_ENTRY__METHOD__METHOD_DXDIFF)
        return dxdiff_apply(&decoder->dxdiff, block_get_span(decoder->old),
                            (struct dxdiff_hints){recipe->sort_classes, recipe->same_indices},
                            result, error);
    return extract_source(decoder, result, error);
}

void tinker_decoder_close(struct tinker_decoder *decoder)
{
    block_free(&decoder->old);
    block_free(&decoder->diff);
}

bool tinker_decode_entry(const struct tinker_inputs *inputs, const Patchd__TinkerEntry *recipe,
                         struct block *result, struct error *error)
{
    CLEANUP(tinker_decoder_close) struct tinker_decoder decoder = {};
    return tinker_decoder_open(inputs, recipe, &decoder, error) &&
           tinker_decoder_load(&decoder, error) &&
           block_allocate(result, decoder.result_size, error) &&
           tinker_decoder_apply(&decoder, result->data, error);
}
