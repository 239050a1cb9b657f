/* Reads untrusted Android binary XML, one element at a time, without allocating.
 *
 *     struct xml_element element;
 *     while (xml_next(&xml, &element))
 *         ...
 *     return xml_check(&xml, error);
 */
#pragma once

#include "base/error.h"
#include "format/apk/res_format.h"

/* Android identifies its attributes by resource id; shrinkers may remove their names. */
enum android_attribute {
    ANDROID_NAME = 0x01010003,
    ANDROID_VALUE = 0x01010024,
    ANDROID_RESOURCE = 0x01010025,
    ANDROID_MIN_SDK_VERSION = 0x0101020C,
    ANDROID_VERSION_CODE = 0x0101021B,
    ANDROID_VERSION_NAME = 0x0101021C,
    ANDROID_REVISION_CODE = 0x010104D5,
    ANDROID_DEFAULT_TO_DEVICE_PROTECTED_STORAGE = 0x01010504,
    ANDROID_DIRECT_BOOT_AWARE = 0x01010505,
    ANDROID_ISOLATED_SPLITS = 0x0101054B,
    ANDROID_COMPILE_SDK_VERSION = 0x01010572,
    ANDROID_COMPILE_SDK_VERSION_CODENAME = 0x01010573,
    ANDROID_VERSION_CODE_MAJOR = 0x01010576,
    ANDROID_APP_COMPONENT_FACTORY = 0x0101057A,
};

constexpr int XML_NAME_SIZE = 128;

struct xml {
    struct string_pool strings;
    struct span attribute_ids;
    struct cursor nodes;
    size_t depth;
};

struct xml_element {
    char name[XML_NAME_SIZE];
    size_t depth; /* 0 for the root */
    struct span attributes;
    size_t attribute_size;
    size_t attribute_count;
};

/* All zeros for an absent attribute. */
struct xml_attribute {
    uint32_t id;   /* resource id, or 0 if it has only a name, like `package` */
    uint32_t name; /* string pool index */
    uint8_t type;  /* an enum res_value_type, or another of Res_value's */
    uint32_t data;
};

/* `bytes` must outlive `xml`. After a failure, xml_next returns false and xml_check fails. */
bool xml_open(struct span bytes, struct xml *xml, struct error *error);
/* Reads the next element in document order. Returns false at the end, and for malformed input,
 * which xml_check then reports. */
bool xml_next(struct xml *xml, struct xml_element *element);
[[nodiscard]] bool xml_check(const struct xml *xml, struct error *error);

struct xml_attribute xml_get_attribute(const struct xml *xml, const struct xml_element *element,
                                       size_t index);
struct xml_attribute xml_find(const struct xml *xml, const struct xml_element *element,
                              enum android_attribute id);
struct xml_attribute xml_find_named(const struct xml *xml, const struct xml_element *element,
                                    const char *name);

/* Returns the value of an integer or a boolean (nonzero is true), or 0 for any other type. */
uint32_t xml_get_integer(struct xml_attribute attribute);
/* Returns false and writes "" if the value is not a string or exceeds `capacity`. */
bool xml_get_string(const struct xml *xml, struct xml_attribute attribute, char *text,
                    size_t capacity);
