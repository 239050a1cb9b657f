#include "rebuild/base_index.h"

#include <stdlib.h>

#include "format/apk/distribution.h"
#include "format/bundle/manifest.h"

bool base_index_open(struct base_index *base, const struct apk *apk, const Patchd__Patch *patch,
                     struct error *error)
{
    const Patchd__BaseApk *base_apk = patch ? manifest_find_apk(patch, apk->split) : nullptr;
    bool omits = base_apk && base_apk->build_identity.len;
    size_t gap_count = omits ? base_apk->n_distribution_indices : 0, gap_index = 0;
    *base = (struct base_index){
        .zip = &apk->zip,
        .entries = calloc(apk->zip.count + gap_count + 1, sizeof *base->entries),
        .omits_distribution_entries = omits,
    };
    if (!base->entries)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i <= apk->zip.count; i++) {
        for (; gap_index < gap_count && base_apk->distribution_indices[gap_index] == base->count;
             gap_index++)
            base->count++;
        if (i == apk->zip.count)
            break;
        const struct zip_entry *entry = &apk->zip.entries[i];
        if (omits ? apk_classify_entry(entry) == ENTRY_BUILD : apk_entry_is_content(entry))
            base->entries[base->count++] = *entry;
    }
    return gap_index == gap_count ||
           FAIL(error, ERROR_MALFORMED,
                "the patch's distribution_indices are unsorted or exceed the APK's %zu entries",
                base->count);
}

void base_index_close(struct base_index *base)
{
    free(base->entries);
    *base = (struct base_index){};
}

void base_index_list_distribution_entries(const struct apk *apk, struct buffer *indices)
{
    uint32_t index = 0;
    for (size_t i = 0; i < apk->zip.count; i++) {
        const struct zip_entry *entry = &apk->zip.entries[i];
        if (!apk_entry_is_content(entry))
            continue;
        if (apk_classify_entry(entry) != ENTRY_BUILD)
            buffer_append(indices, &index, sizeof index);
        index++;
    }
}
