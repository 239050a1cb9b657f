/* A growable byte buffer. Initialize it with {0}. A failed allocation sets `failed` permanently and
 * discards later bytes, so a caller appends freely and calls buffer_check once. */
#pragma once

#include "base/error.h"
#include "base/span.h"

struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bool failed;
};

/* Allocates capacity for `extra` more bytes. Returns false on failure. */
bool buffer_reserve(struct buffer *buffer, size_t extra);
/* Appends `size` uninitialized bytes. Returns their address, or NULL. */
void *buffer_extend(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_u8(struct buffer *buffer, uint8_t value);
void buffer_u16(struct buffer *buffer, uint16_t value);
void buffer_u32(struct buffer *buffer, uint32_t value);
void buffer_u64(struct buffer *buffer, uint64_t value);
void buffer_uleb(struct buffer *buffer, uint64_t value);
void buffer_sleb(struct buffer *buffer, int64_t value);
/* Appends formatted text and a terminating NUL that `size` does not count. */
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
/* Frees the bytes and resets `buffer` to {0}. */
void buffer_free(struct buffer *buffer);

static inline bool buffer_check(const struct buffer *buffer, struct error *error)
{
    return !buffer->failed || FAIL_MEMORY(error);
}

static inline struct span buffer_span(const struct buffer *buffer)
{
    return (struct span){buffer->data, buffer->size};
}
