#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/array.h"

bool buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (!buffer->data || extra > buffer->capacity - buffer->size)
        buffer->data =
            array_grow(buffer->data, 1, buffer->size, extra, &buffer->capacity, &buffer->failed);
    return !buffer->failed;
}

void *buffer_extend(struct buffer *buffer, size_t size)
{
    if (!buffer_reserve(buffer, size))
        return NULL;
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    void *destination = size ? buffer_extend(buffer, size) : NULL;
    if (destination)
        memcpy(destination, data, size);
}

void buffer_u8(struct buffer *buffer, uint8_t value)
{
    buffer_append(buffer, &value, sizeof value);
}

void buffer_u16(struct buffer *buffer, uint16_t value)
{
    buffer_append(buffer, &value, sizeof value);
}

void buffer_u32(struct buffer *buffer, uint32_t value)
{
    buffer_append(buffer, &value, sizeof value);
}

void buffer_u64(struct buffer *buffer, uint64_t value)
{
    buffer_append(buffer, &value, sizeof value);
}

void buffer_uleb(struct buffer *buffer, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buffer_u8(buffer, (uint8_t)(value | 0x80));
    buffer_u8(buffer, (uint8_t)value);
}

void buffer_sleb(struct buffer *buffer, int64_t value)
{
    for (; value < -0x40 || value >= 0x40; value >>= 7)
        buffer_u8(buffer, (uint8_t)(value | 0x80));
    buffer_u8(buffer, (uint8_t)(value & 0x7F));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        buffer->failed = true;
        return;
    }
    buffer_append(buffer, text, (size_t)length + 1);
    if (!buffer->failed)
        buffer->size--;
    free(text);
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
