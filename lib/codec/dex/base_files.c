#include "codec/dex/base_files.h"

bool base_files_check_count(size_t count, struct error *error)
{
    return (count && count <= DEX_DELTA_MAX_BASES) ||
           FAIL(error, ERROR_MALFORMED, "a dex delta has 1 to %d old files, not %zu",
                DEX_DELTA_MAX_BASES, count);
}

bool base_files_open_next(struct base_files *bases, struct item_index *item_index,
                          struct arena *arena, struct error *error)
{
    *item_index = (struct item_index){};
    for (size_t i = 0; i < bases->count; i++) {
        struct dex dex;
        if (!dex_open(bases->files[i], i ? 0 : bases->header_offset, &dex, error) ||
            !item_index_add_file(item_index, &dex, arena, error))
            return FAIL_IN(error, "the old file");
    }
    if (item_index->files[0].dex.next_header)
        bases->header_offset = item_index->files[0].dex.next_header;
    residual_cover_items(&bases->covered, &item_index->files[0]);
    return array_check(&bases->covered, error);
}
