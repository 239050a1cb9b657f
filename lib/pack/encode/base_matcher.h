/* Selects the entry of a base APK that is the best delta source for a target entry. */
#pragma once

#include "base/array.h"
#include "pack/encode/encode.h"
#include "rebuild/sources.h"

constexpr size_t NO_MATCH = SIZE_MAX;

struct dex_candidate {
    size_t index;
    struct loaded_sources file;
};

/* Every entry index in this directory refers to base.entries, which is sorted by name. */
struct base_matcher {
    struct base_index base;
    struct checksum *by_checksum;
    ARRAY_OF(struct removed_entry) removed; /* entries without a target, by reversed name */
    bool *has_target;  /* by entry index: an output has an entry of this name */
    bool *is_changed;  /* by entry index: that entry has different contents */
    bool has_all_code; /* an output lists all dex files, so one without a target was removed */
    ARRAY_OF(struct dex_candidate) dex_candidates; /* set by dex_part_load_candidates */
};

/* Uses only the `outputs` whose base is `apk`. Call matcher_close even after a failure. */
[[nodiscard]] bool matcher_open(struct base_matcher *matcher, const struct apk *apk,
                                const struct target_output *outputs, size_t count,
                                struct error *error);
void matcher_close(struct base_matcher *matcher);

/* The functions below return an entry index, or NO_MATCH. */

size_t matcher_find_by_name(const struct base_matcher *matcher, const char *name);
/* Finds the entry that an archive can copy in place of `entry`. */
size_t matcher_find_unchanged(const struct base_matcher *matcher, const struct target_entry *entry);
/* For a name that the base lacks. Tries, in order: an entry with the same CRC and size; a removed
 * entry with the same file name in another directory; one with a similar name in its directory. */
size_t matcher_find_renamed(const struct base_matcher *matcher, const struct target_entry *entry);
