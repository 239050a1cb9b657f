/* Parses and validates a Recipe, as specified in docs/formats/codecs.md. */
#pragma once

#include "codec/hash.h"
#include "manifest.pb-c.h"
#include "recipe.pb-c.h"

constexpr int MAX_PART_SIZE = 512 << 20; /* of a part, and of its sources together */
constexpr int MAX_POOL_SIZE = MAX_PART_SIZE + (1 << 20);
constexpr int MAX_PARTS = 4096;
constexpr int MAX_PART_ENTRIES = 4096; /* of a part's sources, and of its archive entries */
/* Of all parts together. */
constexpr uint64_t MAX_REBUILT_SIZE = UINT64_C(4) << 30;

/* Checks every rule that needs neither the payload nor an APK. Returns a message for message_free,
 * or nullptr. */
[[nodiscard]] Patchd__Recipe *recipe_parse(const Patchd__Patch *patch, struct error *error);

/* A file has a delta for each part, and an archive has one more for its kept entries. */
static inline size_t recipe_count_deltas(const Patchd__File *file)
{
    return file->n_parts + (file->archive ? 1 : 0);
}
