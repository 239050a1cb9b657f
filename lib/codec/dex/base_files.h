/* The old files of a delta, which are indexed once for each dex in the new file. */
#pragma once

#include "codec/dex/residual.h"

struct base_files {
    const struct span *files;
    size_t count;
    uint32_t header_offset; /* of the next dex to open in files[0] */
    range_array covered;    /* the item sections of files[0] opened so far; the caller frees it */
};

[[nodiscard]] bool base_files_check_count(size_t count, struct error *error);
/* Fills `item_index` with the items of all the files. If files[0] is a container, each call opens
 * its next dex, and repeats the last one when there are no more. */
[[nodiscard]] bool base_files_open_next(struct base_files *bases, struct item_index *item_index,
                                        struct arena *arena, struct error *error);
