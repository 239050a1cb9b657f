/* Locates a zip's central directory. Separate from the zip reader, which apps do not link. */
#pragma once

#include "base/error.h"
#include "base/span.h"

struct zip_end {
    struct span directory;
    uint64_t entry_count; /* as declared; at most the number of entries that fit in `directory` */
};

/* Handles archive comments and zip64. */
NODISCARD bool zip_end_find(struct span zip, struct zip_end *end, struct error *error);
