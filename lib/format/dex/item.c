#include "format/dex/item.h"

struct dex_members dex_open_members(struct span bytes, uint32_t class_data_offset)
{
    struct dex_members members = {.cursor = cursor_at(bytes, class_data_offset)};
    for (size_t list = 0; class_data_offset && list < DEX_MEMBER_LIST_COUNT; list++)
        members.left[list] = (uint32_t)cursor_uleb(&members.cursor);
    return members;
}

bool dex_next_member(struct dex_members *members)
{
    while (!members->left[members->list]) {
        if (members->list == DEX_VIRTUAL_METHODS)
            return false;
        members->list++;
        members->index = 0;
    }
    members->left[members->list]--;
    members->index += (uint32_t)cursor_uleb(&members->cursor);
    members->access_flags = (uint32_t)cursor_uleb(&members->cursor);
    if (members->list >= DEX_DIRECT_METHODS)
        members->code_offset = (uint32_t)cursor_uleb(&members->cursor);
    return !members->cursor.failed;
}

const struct dex_value_format dex_value_formats[32] = {
    [DEX_VALUE_BYTE] = {DEX_SIGN_EXTENDED, 1, DEX_NO_TABLE},
    [DEX_VALUE_SHORT] = {DEX_SIGN_EXTENDED, 2, DEX_NO_TABLE},
    [DEX_VALUE_CHAR] = {DEX_ZERO_EXTENDED, 2, DEX_NO_TABLE},
    [DEX_VALUE_INT] = {DEX_SIGN_EXTENDED, 4, DEX_NO_TABLE},
    [DEX_VALUE_LONG] = {DEX_SIGN_EXTENDED, 8, DEX_NO_TABLE},
    [DEX_VALUE_FLOAT] = {DEX_RIGHT_ZERO_EXTENDED, 4, DEX_NO_TABLE},
    [DEX_VALUE_DOUBLE] = {DEX_RIGHT_ZERO_EXTENDED, 8, DEX_NO_TABLE},
    [DEX_VALUE_METHOD_TYPE] = {DEX_ZERO_EXTENDED, 4, DEX_PROTO_IDS},
    [DEX_VALUE_METHOD_HANDLE] = {DEX_ZERO_EXTENDED, 4, DEX_METHOD_HANDLES},
    [DEX_VALUE_STRING] = {DEX_ZERO_EXTENDED, 4, DEX_STRING_IDS},
    [DEX_VALUE_TYPE] = {DEX_ZERO_EXTENDED, 4, DEX_TYPE_IDS},
    [DEX_VALUE_FIELD] = {DEX_ZERO_EXTENDED, 4, DEX_FIELD_IDS},
    [DEX_VALUE_METHOD] = {DEX_ZERO_EXTENDED, 4, DEX_METHOD_IDS},
    [DEX_VALUE_ENUM] = {DEX_ZERO_EXTENDED, 4, DEX_FIELD_IDS},
    [DEX_VALUE_ARRAY] = {DEX_NO_VALUE_BYTES, 1, DEX_NO_TABLE},
    [DEX_VALUE_ANNOTATION] = {DEX_NO_VALUE_BYTES, 1, DEX_NO_TABLE},
    [DEX_VALUE_NULL] = {DEX_NO_VALUE_BYTES, 1, DEX_NO_TABLE},
    [DEX_VALUE_BOOLEAN] = {DEX_NO_VALUE_BYTES, 2, DEX_NO_TABLE},
};
