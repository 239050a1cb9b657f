/* The byte codec. It encodes a new file as alternating literals and copies of old bytes. A copy
 * need not be exact: corrections are added to its bytes, modulo 256. Several deltas can follow each
 * other in the same streams. The caller stores the new size and checks the encoder's buffers. */
#pragma once

#include "base/array.h"
#include "codec/streams.h"

enum byte_stream {
    BYTES_LENGTHS,
    BYTES_SHIFTS,
    BYTES_GAPS,
    BYTES_CORRECTIONS,
    BYTES_LITERALS,
    BYTES_STREAM_COUNT,
};

/* A range of the old file and a range of the new file in which most bytes are equal. */
struct match {
    size_t old_offset, new_offset, size;
};

/* Sorted by new_offset, without overlap in the new file. */
typedef ARRAY_OF(struct match) match_array;

/* Rewrites `copy`, the old bytes of `match`, to their predicted values before corrections apply. */
typedef void (*copy_predictor)(const void *context, struct match match, uint8_t *copy);

/* Decodes the next delta in `streams` into `new`. `predict` may be nullptr. */
[[nodiscard]] bool bytes_apply_predicted(struct span old, copy_predictor predict,
                                         const void *context, struct cursor *streams, uint8_t *new,
                                         size_t new_size, struct error *error);
[[nodiscard]] bool bytes_apply(struct span old, struct cursor *streams, uint8_t *new,
                               size_t new_size, struct error *error);

/* Appends one delta to `streams`. Each call builds a suffix array of `old`, so one call on many
 * concatenated items is much faster than a call for each. */
[[nodiscard]] bool bytes_encode(struct span old, struct span new, struct buffer *streams,
                                struct error *error);
/* Replaces `matches` with those that minimize the estimated size of the delta. `old` must be
 * smaller than 2 GiB. */
[[nodiscard]] bool bytes_align(struct span old, struct span new, match_array *matches,
                               struct error *error);
/* Appends one delta made of `matches`. `copies` has the layout of `new`, and holds each match's
 * bytes as the decoder has them before corrections; if it is nullptr, they are those of `old`. */
void bytes_write_delta(struct span old, struct span new, const match_array *matches,
                       const uint8_t *copies, struct buffer *streams);
