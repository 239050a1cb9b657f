/* The library codec: the byte codec, with a predictor that retargets the references in each copy.
 * The delta lists the regions that contain references, so the decoder parses no ELF. */
#pragma once

#include "codec/bytes/bytes.h"
#include "codec/elf/scan.h"

enum elf_stream { ELF_REGIONS = BYTES_STREAM_COUNT, ELF_MOVE_STARTS, ELF_MOVE_DISTANCES };

/* Adds `distance` to the old addresses from `start` up to the next move's `start`. */
struct move {
    uint32_t start, distance;
};

typedef ARRAY_OF(struct move) move_array;

/* The predictor's parameters, identical in the encoder and the decoder. */
struct elf_model {
    struct image old;
    struct region new_regions[MAX_REGIONS]; /* parallel to old.regions */
    move_array moves;                       /* sorted by `start` */
};

[[nodiscard]] bool elf_delta_apply(struct span old, struct cursor *streams, uint8_t *new,
                                   size_t new_size, struct error *error);
/* Fails with ERROR_UNSUPPORTED unless both files are ELF and have a section in common. */
[[nodiscard]] bool elf_delta_encode(struct span old, struct span new, struct buffer *streams,
                                    struct error *error);

/* Returns the new address that model->moves gives for an old `address`. */
uint32_t elf_delta_map_address(const struct elf_model *model, uint32_t address);
/* Returns whether the old address `target` is inside both `region` and `match`. Such a target
 * moves by the same distance as the references in the match. */
bool elf_delta_is_local_target(const struct region *region, struct match match, uint32_t target);
/* A copy_predictor; `model` is a struct elf_model. */
void elf_delta_predict_copy(const void *model, struct match match, uint8_t *copy);
