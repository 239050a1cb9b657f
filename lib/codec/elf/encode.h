/* The steps by which the library encoder derives a struct elf_model. */
#pragma once

#include "codec/elf/elf_delta.h"

/* Fills both images with parallel lists of regions: the sections that contain references, paired by
 * name. Fails with ERROR_UNSUPPORTED if there is no such pair. */
[[nodiscard]] bool elf_delta_pair_regions(struct span old_file, struct span new_file,
                                          struct image *old, struct image *new,
                                          struct error *error);
/* Each vote is the observed move of the single address `start`. Sorts `votes`, and replaces `moves`
 * with the list that minimizes the cost of the moves plus that of the votes which they
 * contradict. */
[[nodiscard]] bool elf_delta_select_moves(move_array *votes, move_array *moves,
                                          struct error *error);
