/* The stages of the encoder, in the order in which encode.c calls them. */
#pragma once

#include "codec/dex/graph.h"
#include "codec/dex/item_map.h"
#include "codec/dex/residual.h"

struct matching {
    const struct graph *old, *new;
    uint32_t *sources;           /* by new node: an old node, each at most once, or NO_ITEM */
    uint32_t *reference_targets; /* by old node: what references to it become, or NO_ITEM */
};

/* For each old file after the first, writes the class list that dex_delta_extract_subset reads. */
[[nodiscard]] bool subset_write_class_lists(const struct span *old_files, size_t old_count,
                                            struct span new_file, struct buffer *stream,
                                            struct error *error);
/* Chooses the source of each new item. Any choice gives a correct delta; a better choice gives a
 * smaller one. Reads `old` and `new`, and allocates the other two fields in `arena`. */
[[nodiscard]] bool match_graphs(struct matching *matching, struct arena *arena,
                                struct error *error);
/* Builds the section's map as item_map_read_section will, and writes all of it but its flags. */
[[nodiscard]] bool item_map_write_section(struct item_map *map, enum dex_section section,
                                          const struct matching *matching, struct buffer *streams,
                                          struct error *error);
/* Writes what layout_read reads. Adds the header and the map list to `covered` if the decoder can
 * derive them from the layout. */
void layout_write(const struct dex *new, const struct file_index *old, struct buffer *streams,
                  range_array *covered);
/* Writes what edit.h reads. edited[i] is true if new item i is added, or differs from its
 * renumbered source. */
[[nodiscard]] bool edit_write_section(const struct item_map *map, const struct item_index *new,
                                      enum dex_section section, const bool *edited,
                                      struct buffer *streams, struct error *error);
