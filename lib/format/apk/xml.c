#include "format/apk/xml.h"

#include "base/text.h"

constexpr int FIRST_NODE = 0x0100;
constexpr int START_ELEMENT = 0x0102;
constexpr int END_ELEMENT = 0x0103;
constexpr int LAST_NODE = 0x017F;
constexpr int RESOURCE_MAP = 0x0180;
constexpr int MIN_ATTRIBUTE_SIZE = 20;

bool xml_open(struct span bytes, struct xml *xml, struct error *error)
{
    *xml = (struct xml){};
    /* Like Android, this ignores the outer chunk's type, which obfuscators change. */
    struct cursor file = cursor_at(bytes, 0);
    struct res_chunk chunk;
    if (!res_chunk_next(&file, &chunk))
        return FAIL(error, ERROR_MALFORMED, "not compiled (binary) XML");
    xml->nodes = chunk.body;
    bool has_strings = false;
    for (struct cursor lookahead = xml->nodes; res_chunk_next(&lookahead, &chunk);
         xml->nodes = lookahead) {
        if (chunk.type >= FIRST_NODE && chunk.type <= LAST_NODE)
            break;
        if (chunk.type == RES_STRING_POOL)
            has_strings = string_pool_open(chunk, &xml->strings);
        else if (chunk.type == RESOURCE_MAP)
            xml->attribute_ids = cursor_take(&chunk.body, cursor_left(&chunk.body));
    }
    if (!has_strings)
        cursor_fail(&xml->nodes);
    return xml_check(xml, error);
}

static bool read_element(const struct xml *xml, struct cursor node, struct xml_element *element)
{
    size_t start = node.at;
    cursor_skip(&node, 4);
    string_pool_get(&xml->strings, cursor_u32(&node), element->name, sizeof element->name);
    uint16_t attributes_offset = cursor_u16(&node);
    element->attribute_size = cursor_u16(&node);
    element->attribute_count = cursor_u16(&node);
    cursor_seek(&node, (uint64_t)start + attributes_offset);
    element->attributes = cursor_take(&node, element->attribute_size * element->attribute_count);
    return !node.failed &&
           (!element->attribute_count || element->attribute_size >= MIN_ATTRIBUTE_SIZE);
}

bool xml_next(struct xml *xml, struct xml_element *element)
{
    for (struct res_chunk chunk; res_chunk_next(&xml->nodes, &chunk);) {
        if (chunk.type == END_ELEMENT && xml->depth)
            xml->depth--;
        if (chunk.type != START_ELEMENT)
            continue;
        element->depth = xml->depth++;
        if (read_element(xml, chunk.body, element))
            return true;
        cursor_fail(&xml->nodes);
    }
    return false;
}

bool xml_check(const struct xml *xml, struct error *error)
{
    return !xml->nodes.failed || FAIL(error, ERROR_MALFORMED, "the binary XML is damaged");
}

struct xml_attribute xml_get_attribute(const struct xml *xml, const struct xml_element *element,
                                       size_t index)
{
    struct xml_attribute attribute;
    struct cursor record = cursor_at(element->attributes, index * element->attribute_size);
    cursor_skip(&record, 4); /* the namespace */
    attribute.name = cursor_u32(&record);
    cursor_skip(&record, 7); /* rawValue, and Res_value's size and res0 */
    attribute.type = cursor_u8(&record);
    attribute.data = cursor_u32(&record);
    struct cursor id = cursor_at(xml->attribute_ids, (uint64_t)attribute.name * 4);
    attribute.id = cursor_u32(&id);
    return attribute;
}

struct xml_attribute xml_find(const struct xml *xml, const struct xml_element *element,
                              enum android_attribute id)
{
    for (size_t i = 0; i < element->attribute_count; i++) {
        struct xml_attribute attribute = xml_get_attribute(xml, element, i);
        if (attribute.id == id)
            return attribute;
    }
    return (struct xml_attribute){};
}

struct xml_attribute xml_find_named(const struct xml *xml, const struct xml_element *element,
                                    const char *name)
{
    for (size_t i = 0; i < element->attribute_count; i++) {
        struct xml_attribute attribute = xml_get_attribute(xml, element, i);
        char attribute_name[XML_NAME_SIZE];
        string_pool_get(&xml->strings, attribute.name, attribute_name, sizeof attribute_name);
        if (text_equal(attribute_name, name))
            return attribute;
    }
    return (struct xml_attribute){};
}

uint32_t xml_get_integer(struct xml_attribute attribute)
{
    bool is_integer =
        attribute.type >= RES_VALUE_FIRST_INTEGER && attribute.type <= RES_VALUE_LAST_INTEGER;
    return is_integer ? attribute.data : 0;
}

bool xml_get_string(const struct xml *xml, struct xml_attribute attribute, char *text,
                    size_t capacity)
{
    *text = 0;
    return attribute.type == RES_VALUE_STRING &&
           string_pool_get(&xml->strings, attribute.data, text, capacity);
}
