#include "ipc/message.h"

#include "base/array.h"

typedef ARRAY_OF(const ProtobufCMessage *) message_stack;

void message_append(struct buffer *buffer, const void *message)
{
    uint8_t *destination = buffer_extend(buffer, protobuf_c_message_get_packed_size(message));
    if (destination)
        protobuf_c_message_pack(message, destination);
}

/* Pushes each direct submessage of `message`. */
static void push_submessages(message_stack *stack, const ProtobufCMessage *message)
{
    for (size_t i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        const void *quantifier = (const char *)message + field->quantifier_offset;
        void *const *member = (const void *)((const char *)message + field->offset);
        if (field->type != PROTOBUF_C_TYPE_MESSAGE ||
            (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF && load_u32(quantifier) != field->id))
            continue;
        bool repeated = field->label == PROTOBUF_C_LABEL_REPEATED;
        void *const *elements = repeated ? *member : member;
        size_t count = repeated ? *(const size_t *)quantifier : *member != NULL;
        for (size_t j = 0; j < count; j++)
            array_push(stack, elements[j]);
    }
}

/* protobuf-c accepts field number 0 if its varint is padded, but packs it in a form that it then
 * rejects. A stored copy of such a message would be unreadable. */
static bool has_valid_field_numbers(const ProtobufCMessage *root)
{
    AUTO_FREE message_stack stack = {0};
    array_push(&stack, root);
    while (stack.count) {
        const ProtobufCMessage *message = stack.items[--stack.count];
        for (size_t i = 0; i < message->n_unknown_fields; i++)
            if (message->unknown_fields[i].tag == 0)
                return false;
        push_submessages(&stack, message);
    }
    return !stack.failed;
}

static void *allocate_from_budget(void *context, size_t size)
{
    int64_t *budget = context;
    *budget -= (int64_t)size;
    return *budget < 0 ? NULL : malloc(size);
}

static void deallocate(void *context __attribute__((unused)), void *memory)
{
    free(memory);
}

void *message_parse_limited(const ProtobufCMessageDescriptor *type, struct span bytes,
                            int64_t budget, struct error *error)
{
    int64_t remaining = budget;
    ProtobufCMessage *message = protobuf_c_message_unpack(
        type, &(ProtobufCAllocator){allocate_from_budget, deallocate, &remaining}, bytes.size,
        bytes.data);
    if (message && has_valid_field_numbers(message))
        return message;
    message_free(message);
    if (remaining < 0)
        error_set(error, ERROR_LIMIT, "the %s message has too many fields: it may unpack to %d KiB",
                  type->short_name, (int)(budget >> 10));
    else
        error_set(error, ERROR_MALFORMED, "not a valid %s message", type->short_name);
    return NULL;
}

void *message_parse(const ProtobufCMessageDescriptor *type, struct span bytes, struct error *error)
{
    return message_parse_limited(type, bytes, INT64_MAX, error);
}

void *message_copy(const void *message, struct error *error)
{
    const ProtobufCMessage *base = message;
    CLEANUP(buffer_free) struct buffer bytes = {0};
    message_append(&bytes, message);
    if (!buffer_check(&bytes, error))
        return NULL;
    return message_parse(base->descriptor, buffer_span(&bytes), error);
}

bool message_equal(const void *a, const void *b)
{
    if (!a || !b)
        return a == b;
    CLEANUP(buffer_free) struct buffer bytes = {0};
    message_append(&bytes, a);
    size_t half = bytes.size;
    message_append(&bytes, b);
    return !bytes.failed && bytes.size == 2 * half && !memcmp(bytes.data, bytes.data + half, half);
}

void message_free(void *message)
{
    if (message)
        protobuf_c_message_free_unpacked(message, NULL);
}
