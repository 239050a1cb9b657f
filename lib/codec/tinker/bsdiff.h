/* Applies Tinker's variant of bsdiff: big-endian numbers and gzip streams. */
#pragma once

#include "base/error.h"
#include "base/span.h"

enum bsdiff_stream { BSDIFF_CONTROL, BSDIFF_SUMS, BSDIFF_LITERALS, BSDIFF_STREAMS };

/* Points into the diff's bytes, which must outlive it. */
struct bsdiff {
    uint64_t new_size;
    struct span compressed[BSDIFF_STREAMS];
};

[[nodiscard]] bool bsdiff_open(struct span bytes, struct bsdiff *diff, struct error *error);
/* `result` must hold diff->new_size bytes. */
[[nodiscard]] bool bsdiff_apply(const struct bsdiff *diff, struct span old, uint8_t *result,
                                struct error *error);
