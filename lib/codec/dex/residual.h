/* The residual bytes of a file are those outside its items and its derived header and map list:
 * padding, hidden-API data and unknown sections. The byte codec codes them. */
#pragma once

#include "codec/dex/item_index.h"

typedef ARRAY_OF(struct range) range_array;

/* Appends the range of each item section of `file_index` to `covered`. */
void residual_cover_items(range_array *covered, const struct file_index *file_index);
/* Replaces `ranges`, which may overlap, with the gaps between them in ascending order. Returns the
 * total size of the gaps. */
size_t residual_invert_ranges(range_array *ranges, uint32_t file_size);
/* Inverts `covered`, and appends the bytes of `file` in the resulting gaps to `residual`. */
void residual_collect_bytes(struct span file, range_array *covered, struct buffer *residual);
