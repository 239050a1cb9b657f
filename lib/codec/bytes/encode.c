#include "codec/bytes/suffix_array.h"

static void write_corrections(const uint8_t *old, const uint8_t *new, size_t size, size_t *gap,
                              struct buffer *streams)
{
    for (size_t offset = 0;; offset++) {
        size_t equal_count = count_common_prefix(old + offset, new + offset, size - offset);
        offset += equal_count;
        *gap += equal_count;
        if (offset == size)
            return;
        buffer_uleb(&streams[BYTES_GAPS], *gap + 1);
        buffer_u8(&streams[BYTES_CORRECTIONS], (uint8_t)(new[offset] - old[offset]));
        *gap = 0;
    }
}

static void write_literal(struct span new, size_t start, size_t end, struct buffer *streams)
{
    buffer_uleb(&streams[BYTES_LENGTHS], end - start);
    buffer_append(&streams[BYTES_LITERALS], new.data + start, end - start);
}

void bytes_write_delta(struct span old, struct span new, const match_array *matches,
                       const uint8_t *copies, struct buffer *streams)
{
    if (!new.size)
        return;
    size_t offset = 0, gap = 0;
    int64_t previous_shift = 0;
    for (size_t i = 0; i < matches->count; i++) {
        const struct match *match = &matches->items[i];
        write_literal(new, offset, match->new_offset, streams);
        int64_t shift = (int64_t)match->old_offset - (int64_t)match->new_offset;
        buffer_sleb(&streams[BYTES_SHIFTS], shift - previous_shift);
        previous_shift = shift;
        offset = match->new_offset + match->size;
        buffer_uleb(&streams[BYTES_LENGTHS], offset < new.size ? match->size : 0);
        write_corrections(copies ? copies + match->new_offset : old.data + match->old_offset,
                          new.data + match->new_offset, match->size, &gap, streams);
    }
    if (offset < new.size)
        write_literal(new, offset, new.size, streams);
    buffer_uleb(&streams[BYTES_GAPS], 0);
}

bool bytes_encode(struct span old, struct span new, struct buffer *streams, struct error *error)
{
    AUTO_FREE match_array matches = {};
    if (!bytes_align(old, new, &matches, error))
        return false;
    bytes_write_delta(old, new, &matches, nullptr, streams);
    return true;
}
