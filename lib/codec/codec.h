/* Dispatches to a codec by its number in a recipe. docs/formats/codecs.md specifies the formats. */
#pragma once

#include "codec/dex/dex_delta.h"
#include "codec/streams.h"
#include "recipe.pb-c.h"

/* The old files. Only the dex codec takes several; for the others, files[0] is their
 * concatenation. */
struct codec_input {
    struct span files[DEX_DELTA_MAX_BASES];
    size_t count; /* at least 1 */
};

/* Decodes `delta` into `new`, and fails unless that consumes every stream. The caller must read
 * CONTENTS_STREAM first. */
[[nodiscard]] bool codec_apply(Patchd__Codec codec, const struct codec_input *old,
                               struct delta_reader *delta, uint8_t *new, size_t new_size,
                               struct error *error);
/* Fills an empty `delta` from FIRST_CODEC_STREAM on. On failure `delta` is empty; any code other
 * than ERROR_SYSTEM means that `codec` does not support these files. */
[[nodiscard]] bool codec_encode(Patchd__Codec codec, const struct codec_input *old, struct span new,
                                struct delta *delta, struct error *error);
