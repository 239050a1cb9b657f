#include "codec/streams.h"

size_t delta_get_size(const struct delta *delta)
{
    size_t size = 0;
    for (size_t i = 0; i < STREAM_COUNT; i++)
        size += delta->streams[i].size;
    return size;
}

bool delta_check(const struct delta *delta, struct error *error)
{
    for (size_t i = 0; i < STREAM_COUNT; i++)
        if (!buffer_check(&delta->streams[i], error))
            return false;
    return true;
}

void delta_init_reader(const struct delta *delta, struct delta_reader *reader)
{
    for (size_t i = 0; i < STREAM_COUNT; i++)
        reader->streams[i] = cursor_at(buffer_span(&delta->streams[i]), 0);
}

void delta_free(struct delta *delta)
{
    for (size_t i = 0; i < STREAM_COUNT; i++)
        buffer_free(&delta->streams[i]);
}

bool delta_reader_finish(const struct delta_reader *reader, struct error *error)
{
    for (size_t i = 0; i < STREAM_COUNT; i++)
        if (reader->streams[i].failed || cursor_left(&reader->streams[i]))
            return FAIL(error, ERROR_MALFORMED, "stream %zu of the delta is too %s", i,
                        reader->streams[i].failed ? "short" : "long");
    return true;
}
