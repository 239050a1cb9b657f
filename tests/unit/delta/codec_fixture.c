#include "codec_fixture.h"

#include <stdlib.h>

#include "codec/pool.h"

size_t next_random_below(uint64_t *seed, size_t limit)
{
    return limit > 1 ? (size_t)(next_random(seed) % limit) : 0;
}

void append_random(struct buffer *bytes, size_t size, unsigned alphabet_size, uint64_t *seed)
{
    for (size_t i = 0; i < size; i++)
        buffer_u8(bytes, (uint8_t)next_random_below(seed, alphabet_size));
}

void append_edited(struct buffer *new, struct span old, size_t edit_count, uint64_t *seed)
{
    struct cursor source = cursor_at(old, 0);
    for (; edit_count; edit_count--) {
        struct span kept =
            cursor_take(&source, next_random_below(seed, cursor_left(&source) / edit_count));
        buffer_append(new, kept.data, kept.size);
        size_t size = 1 + next_random_below(seed, 40), kind = next_random_below(seed, 4);
        if (kind & 1)
            cursor_skip(&source, min_size(size, cursor_left(&source)));
        if (kind & 2)
            append_random(new, size, 256, seed);
        if (!kind && size < old.size)
            buffer_append(new, old.data + next_random_below(seed, old.size - size), size);
    }
    struct span remainder = cursor_take(&source, cursor_left(&source));
    buffer_append(new, remainder.data, remainder.size);
}

size_t assert_round_trip(Patchd__Codec codec, struct span old, struct span new)
{
    struct error error;
    struct codec_input input = {{old}, 1};
    struct delta delta = {};
    assert_ok(codec_encode(codec, &input, new, &delta, &error));
    struct buffer packed = {};
    size_t size;
    assert_ok(pool_pack(&delta, 1, &packed, &size, &error));
    struct pool pool;
    assert_ok(pool_open(buffer_span(&packed), size, 1, &pool, &error));
    struct block rebuilt;
    assert_ok(block_allocate(&rebuilt, new.size, &error));
    assert_ok(codec_apply(codec, &input, pool.readers, rebuilt.data, new.size, &error));
    assert_true(span_equal(block_get_span(rebuilt), new));
    size = packed.size;
    block_free(&rebuilt);
    pool_close(&pool);
    buffer_free(&packed);
    delta_free(&delta);
    return size;
}

static void corrupt_stream(struct buffer *stream, uint64_t *seed)
{
    size_t offset = next_random_below(seed, stream->size);
    switch (next_random_below(seed, 3)) {
    case 0:
        stream->size = offset;
        break;
    case 1:
        stream->data[offset] = (uint8_t)next_random(seed);
        break;
    default:
        memset(stream->data + offset, 0xFF,
               min_size(stream->size - offset, next_random_below(seed, 10)));
    }
}

void assert_handles_corruption(Patchd__Codec codec, struct span old, struct span new, uint64_t seed)
{
    struct error error;
    struct codec_input input = {{old}, 1};
    struct delta delta = {};
    assert_ok(codec_encode(codec, &input, new, &delta, &error));
    uint8_t *rebuilt = malloc(new.size);
    size_t failure_count = 0;
    for (size_t i = 0; i < STREAM_COUNT; i++)
        for (int iteration = 0; delta.streams[i].size && iteration < 200; iteration++) {
            struct buffer corrupt = {};
            buffer_append(&corrupt, delta.streams[i].data, delta.streams[i].size);
            corrupt_stream(&corrupt, &seed);
            struct delta_reader reader;
            delta_init_reader(&delta, &reader);
            reader.streams[i] = cursor_at(buffer_span(&corrupt), 0);
            if (!codec_apply(codec, &input, &reader, rebuilt, new.size, &error)) {
                assert_int_equal(error.code, ERROR_MALFORMED);
                failure_count++;
            }
            buffer_free(&corrupt);
        }
    assert_true(failure_count > 0);
    free(rebuilt);
    delta_free(&delta);
}
