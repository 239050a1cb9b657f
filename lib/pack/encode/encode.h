/* Encodes the target files of a patch as the recipe and payload that lib/rebuild decodes. */
#pragma once

#include "base/buffer.h"
#include "rebuild/rebuild.h"

/* A file or archive entry that the device must rebuild. */
struct target_entry {
    const char *name;      /* in the APK; the base's entry of this name is the delta's source */
    const struct zip *zip; /* the fixed APK, which holds `entry` */
    const struct zip_entry *entry;
    struct span contents; /* used if `entry` is nullptr */
    bool stored;          /* must be uncompressed in an archive */
    bool unchanged;       /* equal to the base's entry, which an archive copies without inflating */
};

struct target_output {
    const char *path, *abi; /* as in Patchd__Output */
    Patchd__Role role;
    const struct apk *base; /* the APK or split that it derives from */
    bool archive;           /* true: a zip of `entries`; false: the contents of its only entry */
    const struct target_entry *entries;
    size_t entry_count;
};

static inline uint64_t target_entry_get_size(const struct target_entry *entry)
{
    return entry->entry ? entry->entry->size : entry->contents.size;
}

/* Appends to `recipe` and `payload`. The result is deterministic. Patchd__Patch.outputs must have
 * the order of `outputs`. */
[[nodiscard]] bool encode_outputs(const struct target_output *outputs, size_t count,
                                  struct buffer *recipe, struct buffer *payload,
                                  struct error *error);
