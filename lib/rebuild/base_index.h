/* Maps the entry indices in a recipe to the entries of an APK. */
#pragma once

#include "format/apk/apk.h"
#include "manifest.pb-c.h"

/* The content entries, sorted by name, of the APK that pack read. */
struct base_index {
    const struct zip *zip;
    struct zip_entry *entries; /* all zeros at each of BaseApk.distribution_indices */
    size_t count;
    bool omits_distribution_entries;
};

/* `patch` is the patch that `apk` matches, or nullptr if `apk` is the one that pack reads.
 * Call base_index_close afterwards, also on failure. */
[[nodiscard]] bool base_index_open(struct base_index *base, const struct apk *apk,
                                   const Patchd__Patch *patch, struct error *error);
/* Accepts a zeroed `base`. */
void base_index_close(struct base_index *base);

/* Appends BaseApk.distribution_indices for `apk` to `indices`, an array of uint32_t. */
void base_index_list_distribution_entries(const struct apk *apk, struct buffer *indices);
