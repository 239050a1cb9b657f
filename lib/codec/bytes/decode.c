#include "codec/bytes/bytes.h"

/* Applies the corrections that fall in `copy`. `gap` is the number of copied bytes before the next
 * correction; it excludes literals, and carries over from one copy to the next. */
static void apply_corrections(struct cursor *streams, uint8_t *copy, size_t size, uint64_t *gap)
{
    while (*gap < size && !streams[BYTES_GAPS].failed) {
        copy += *gap;
        size -= (size_t)*gap + 1;
        *copy++ += cursor_u8(&streams[BYTES_CORRECTIONS]);
        *gap = cursor_uleb(&streams[BYTES_GAPS]) - 1;
    }
    *gap -= size;
}

bool bytes_apply_predicted(struct span old, copy_predictor predict, const void *context,
                           struct cursor *streams, uint8_t *new, size_t new_size,
                           struct error *error)
{
    if (!new_size)
        return true;
    /* A stored 0 ends the corrections: it wraps to UINT64_MAX, a gap that is never reached. */
    uint64_t gap = cursor_uleb(&streams[BYTES_GAPS]) - 1, shift = 0;
    size_t offset = 0;
    while (offset < new_size) {
        struct span literal =
            cursor_take(&streams[BYTES_LITERALS], cursor_uleb(&streams[BYTES_LENGTHS]));
        if (literal.size > new_size - offset)
            break;
        if (literal.size)
            memcpy(new + offset, literal.data, literal.size);
        offset += literal.size;
        if (offset == new_size)
            break;
        shift += (uint64_t)cursor_sleb(&streams[BYTES_SHIFTS]);
        uint64_t length = cursor_uleb(&streams[BYTES_LENGTHS]);
        struct cursor source = cursor_at(old, offset + shift);
        struct span copy = cursor_take(&source, length ? length : new_size - offset);
        if (source.failed || copy.size > new_size - offset)
            break;
        memcpy(new + offset, copy.data, copy.size);
        if (predict)
            predict(context, (struct match){source.at - copy.size, offset, copy.size},
                    new + offset);
        apply_corrections(streams, new + offset, copy.size, &gap);
        offset += copy.size;
    }
    bool ok = offset == new_size;
    for (size_t i = 0; i < BYTES_STREAM_COUNT; i++)
        ok &= !streams[i].failed;
    return ok || FAIL(error, ERROR_MALFORMED, "a byte delta does not fit its files");
}

bool bytes_apply(struct span old, struct cursor *streams, uint8_t *new, size_t new_size,
                 struct error *error)
{
    return bytes_apply_predicted(old, nullptr, nullptr, streams, new, new_size, error);
}
