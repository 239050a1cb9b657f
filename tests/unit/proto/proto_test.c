#include "unit.h"

#include <stdlib.h>

#include "base/span.h"
#include "instant.pb-c.h"
#include "job.pb-c.h"
#include "recipe.pb-c.h"
#include "tinker.pb-c.h"

static size_t get_field_size(const ProtobufCFieldDescriptor *field)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_SFIXED64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return sizeof(uint64_t);
    default:
        return sizeof(uint32_t);
    }
}

/* Checks `descriptor` and every message type that it contains. Returns the number of oneof members
 * checked. protobuf_c_message_unpack frees whatever pointer an initializer leaves in a member. */
// NOLINTNEXTLINE(misc-no-recursion): the message types form a tree
static size_t check_oneof_members(const ProtobufCMessageDescriptor *descriptor)
{
    static const uint8_t zeros[sizeof(ProtobufCBinaryData)];
    uint8_t *message = malloc(descriptor->sizeof_message);
    assert_non_null(message);
    memset(message, 0xA5, descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    size_t member_count = 0;
    for (unsigned i = 0; i < descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &descriptor->fields[i];
        if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) {
            if (memcmp(message + field->offset, zeros, get_field_size(field)) != 0)
                fail_msg("%s.%s is not initialized", descriptor->name, field->name);
            member_count++;
        }
        if (field->type == PROTOBUF_C_TYPE_MESSAGE)
            member_count += check_oneof_members(field->descriptor);
    }
    free(message);
    return member_count;
}

TEST(initializers_zero_every_oneof_member)
{
    const ProtobufCMessageDescriptor *roots[] = {
        &patchd__request__descriptor,       &patchd__reply__descriptor,
        &patchd__manifest__descriptor,      &patchd__job__descriptor,
        &patchd__job_result__descriptor,    &patchd__recipe__descriptor,
        &patchd__tinker_recipe__descriptor, &patchd__tinker_staging__descriptor,
        &patchd__tinker_offer__descriptor,  &patchd__instant_plan__descriptor,
    };
    size_t member_count = 0;
    for (size_t i = 0; i < COUNT_OF(roots); i++)
        member_count += check_oneof_members(roots[i]);
    assert_true(member_count > 0);
}

RUN_TESTS(cmocka_unit_test(initializers_zero_every_oneof_member))
