/* The resource codec: the byte codec, applied to the new file without the offset tables of its
 * large string pools. One changed string changes every later offset, so the decoder recomputes the
 * tables from the strings. RESOURCES_TABLES has the position and entry count of each table. */
#pragma once

#include "codec/bytes/bytes.h"

enum resources_stream { RESOURCES_TABLES = BYTES_STREAM_COUNT };

constexpr size_t STRING_POOL_HEADER_SIZE = 28;
constexpr size_t STRING_OFFSET_SIZE = 4;

[[nodiscard]] bool resources_apply(struct span old, struct cursor *streams, uint8_t *new,
                                   size_t new_size, struct error *error);
/* Fails with ERROR_UNSUPPORTED if `new` has no large string pool. */
[[nodiscard]] bool resources_encode(struct span old, struct span new, struct buffer *streams,
                                    struct error *error);

struct pool_string_iterator {
    struct cursor strings; /* its position is the next string's entry in the offset table */
    bool is_utf8;
};

/* Starts at the first string of the pool whose offset table is at `table_offset` in `file`. */
struct pool_string_iterator resources_iterate_strings(struct span file, size_t table_offset);
void resources_skip_string(struct pool_string_iterator *iterator);
