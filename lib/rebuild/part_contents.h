/* Parses a delta's CONTENTS_STREAM, which lists the base entries that a part is decoded from and,
 * for an archive, the entries that the part consists of. */
#pragma once

#include "rebuild/sources.h"

/* In an archive's first delta, the stream is instead one of these bytes for each base entry. */
enum base_entry_action { BASE_ENTRY_OMIT, BASE_ENTRY_COPY, BASE_ENTRY_STORE };

struct part_entry {
    const char *name; /* points into the base or the stream */
    size_t size;
};

struct part_contents {
    struct delta_sources sources;
    struct part_entry *entries; /* only for an archive; their sizes sum to the part's size */
    size_t entry_count;
};

/* Call part_contents_free afterwards, also on failure. */
[[nodiscard]] bool part_contents_read(struct cursor *stream, const struct base_index *base,
                                      bool is_archive, size_t part_size,
                                      struct part_contents *contents, struct error *error);
void part_contents_free(struct part_contents *contents);
