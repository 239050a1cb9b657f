#include "rebuild/recipe.h"

#include <inttypes.h>

#include "ipc/message.h"

static bool check_part(const Patchd__Part *part, struct error *error)
{
    if (!protobuf_c_enum_descriptor_get_value(&patchd__codec__descriptor, (int)part->codec))
        return FAIL(error, ERROR_UNSUPPORTED,
                    "it needs codec %d, which this release lacks: update patchd", part->codec);
    if (part->size > MAX_PART_SIZE)
        return FAIL(error, ERROR_LIMIT, "a part has %" PRIu32 " bytes; the limit is %d MiB",
                    part->size, MAX_PART_SIZE >> 20);
    return part->hash.len == CONTENT_HASH_SIZE ||
           FAIL(error, ERROR_MALFORMED, "a part has no hash");
}

static bool check_files(const Patchd__Patch *patch, const Patchd__Recipe *recipe,
                        uint64_t *delta_count, struct error *error)
{
    if (recipe->n_files != patch->n_outputs)
        return FAIL(error, ERROR_MALFORMED, "the recipe has %zu files, but the patch has %zu",
                    recipe->n_files, patch->n_outputs);
    uint64_t size = 0, part_count = 0;
    for (size_t i = 0; i < recipe->n_files; i++) {
        const Patchd__File *file = recipe->files[i];
        if (!file->archive && file->n_parts != 1)
            return FAIL(error, ERROR_MALFORMED, "%s is not an archive, but has %zu parts",
                        patch->outputs[i]->path, file->n_parts);
        for (size_t j = 0; j < file->n_parts; j++) {
            if (!check_part(file->parts[j], error))
                return FAIL_IN(error, "%s", patch->outputs[i]->path);
            size += file->parts[j]->size;
        }
        part_count += file->n_parts;
        *delta_count += recipe_count_deltas(file);
    }
    if (part_count > MAX_PARTS || size > MAX_REBUILT_SIZE)
        return FAIL(error, ERROR_LIMIT,
                    "the patch rebuilds %" PRIu64 " MiB in %" PRIu64
                    " parts; the limits are %" PRIu64 " MiB and %d parts",
                    size >> 20, part_count, MAX_REBUILT_SIZE >> 20, MAX_PARTS);
    return true;
}

static bool check_pools(const Patchd__Patch *patch, const Patchd__Recipe *recipe,
                        uint64_t delta_count, struct error *error)
{
    uint64_t packed_size = 0, pooled_delta_count = 0;
    for (size_t i = 0; i < recipe->n_pools; i++) {
        const Patchd__Pool *pool = recipe->pools[i];
        if (pool->size > MAX_POOL_SIZE)
            return FAIL(error, ERROR_LIMIT, "a pool has %" PRIu32 " bytes; the limit is %d MiB",
                        pool->size, MAX_POOL_SIZE >> 20);
        packed_size += pool->packed_size;
        pooled_delta_count += pool->delta_count;
    }
    if (packed_size != patch->payload_size || pooled_delta_count != delta_count)
        return FAIL(error, ERROR_MALFORMED, "the recipe does not describe the payload");
    return true;
}

Patchd__Recipe *recipe_parse(const Patchd__Patch *patch, struct error *error)
{
    Patchd__Recipe *recipe =
        message_parse(&patchd__recipe__descriptor, span_from_field(patch->recipe), error);
    uint64_t delta_count = 0;
    if (recipe && check_files(patch, recipe, &delta_count, error) &&
        check_pools(patch, recipe, delta_count, error))
        return recipe;
    message_free(recipe);
    return nullptr;
}
