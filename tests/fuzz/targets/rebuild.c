/* Parts: a Patch message with its recipe, the base's entries, and then either the payload's entries
 * (Tinker's loader) or the uncompressed pools (patchd's loader). */
#include <zstd.h>

#include "ipc/message.h"
#include "rebuild_harness.h"
#include "recipe.pb-c.h"

/* Returns the compressed pools, and stores their sizes in the patch's recipe. */
static struct span pack_pools(Patchd__Patch *patch, struct cursor *parts)
{
    struct error error;
    struct buffer payload = {}, updated_recipe = {};
    Patchd__Recipe *recipe =
        message_parse(&patchd__recipe__descriptor, span_from_field(patch->recipe), &error);
    for (size_t i = 0; recipe && i < recipe->n_pools && cursor_left(parts); i++) {
        struct span pool = fuzz_read_part(parts);
        size_t bound = ZSTD_compressBound(pool.size);
        REQUIRE(buffer_reserve(&payload, bound));
        size_t size = ZSTD_compress(payload.data + payload.size, bound, pool.data, pool.size, 1);
        payload.size += size;
        recipe->pools[i]->packed_size = (uint32_t)size;
        recipe->pools[i]->size = (uint32_t)pool.size;
    }
    if (recipe) {
        message_append(&updated_recipe, recipe);
        patch->recipe = span_to_field(fuzz_take_buffer(&updated_recipe));
    }
    message_free(recipe);
    return fuzz_take_buffer(&payload);
}

void fuzz_run_input(struct span input)
{
    struct error error;
    struct cursor parts = cursor_at(input, 0);
    Patchd__Patch *parsed =
        message_parse(&patchd__patch__descriptor, fuzz_read_part(&parts), &error);
    struct apk base = {};
    if (parsed && zip_open(fuzz_read_archive(&parts), &base.zip, &error)) {
        Patchd__Patch patch = *parsed;
        struct span payload = patch.loader == PATCHD__LOADER__LOADER_TINKER
                                  ? fuzz_read_archive(&parts)
                                  : pack_pools(&patch, &parts);
        fuzz_check_result(fuzz_rebuild_patch(patch, &base, payload, &error), &error);
    }
    apk_close(&base);
    message_free(parsed);
}
