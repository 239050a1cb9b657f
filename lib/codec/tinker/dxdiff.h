/* Applies Tinker's dex diffs, versions 2 and 3, giving the same bytes as its DexPatchApplier. */
#pragma once

#include "format/dex/writer.h"

struct dxdiff {
    unsigned version;
    unsigned new_dex_version; /* such as 35 */
    uint32_t new_size;
    uint32_t offsets[DEX_SECTION_COUNT]; /* in the new dex; DEX_NO_INDEX if `version` has none */
    struct cursor chunks;
};

/* Parses the diff's header. `bytes` must outlive `diff`. */
[[nodiscard]] bool dxdiff_open(struct span bytes, struct dxdiff *diff, struct error *error);

/* Properties that a diff does not record. Only the result's hash shows whether they are correct. */
struct dxdiff_hints {
    bool sort_classes; /* true for builder 1.9.15.2, false for earlier ones */
    bool same_indices; /* retained items that hold only indices are unchanged, and can be copied */
};

/* Writes diff->new_size bytes, with a zero signature and checksum: see dex_write_checksums. */
[[nodiscard]] bool dxdiff_apply(const struct dxdiff *diff, struct span old_dex,
                                struct dxdiff_hints hints, uint8_t *new_dex, struct error *error);
