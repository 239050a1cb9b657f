/* Seeded input generators and assertions for the tests of the codecs. */
#pragma once

#include "codec/codec.h"
#include "unit.h"

size_t next_random_below(uint64_t *seed, size_t limit);
/* Appends bytes less than `alphabet_size`; a small value makes them repetitive. */
void append_random(struct buffer *bytes, size_t size, unsigned alphabet_size, uint64_t *seed);
/* Appends `old` with `edit_count` insertions, deletions, copies and overwrites. */
void append_edited(struct buffer *new, struct span old, size_t edit_count, uint64_t *seed);

/* Encodes, packs and decodes `new`, and asserts equality. Returns the size of the packed delta. */
size_t assert_round_trip(Patchd__Codec codec, struct span old, struct span new);
/* Decodes many corrupt variants of the delta. Asserts that every failure is ERROR_MALFORMED and
 * that at least one occurs; the sanitizers detect out-of-bounds accesses. */
void assert_handles_corruption(Patchd__Codec codec, struct span old, struct span new,
                               uint64_t seed);
