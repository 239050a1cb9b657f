/* Protobuf messages to and from bytes, in the project's error convention. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/buffer.h"

/* `message` points to any generated message type. */
void message_append(struct buffer *buffer, const void *message);
/* Returns a message for message_free, or NULL. Packing the result gives bytes that parse again. */
void *message_parse(const ProtobufCMessageDescriptor *type, struct span bytes, struct error *error);
/* The same, allocating at most `budget` bytes in total. This also bounds the time, because
 * protobuf-c copies a submessage's repeated fields each time that the submessage recurs. */
void *message_parse_limited(const ProtobufCMessageDescriptor *type, struct span bytes,
                            int64_t budget, struct error *error);
/* A deep copy for message_free, or NULL. */
void *message_copy(const void *message, struct error *error);
/* Compares the packed bytes. Either argument may be NULL. */
bool message_equal(const void *a, const void *b);
/* Accepts NULL. */
void message_free(void *message);

static inline void message_free_indirect(void *address)
{
    void *message;
    memcpy(&message, address, sizeof message);
    message_free(message);
}
#define AUTO_FREE_MESSAGE CLEANUP(message_free_indirect)

static inline struct span span_from_field(ProtobufCBinaryData field)
{
    return (struct span){field.data, field.len};
}

static inline ProtobufCBinaryData span_to_field(struct span span)
{
    return (ProtobufCBinaryData){span.size, (uint8_t *)span.data};
}
