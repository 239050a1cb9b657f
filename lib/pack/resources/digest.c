#include "pack/resources/digest.h"

#include "base/text.h"
#include "format/apk/xml.h"
#include "pack/hash.h"

constexpr uint8_t RES_VALUE_ATTRIBUTE = 0x02;
constexpr uint8_t RES_VALUE_DYNAMIC_REFERENCE = 0x07;
constexpr uint8_t RES_VALUE_DYNAMIC_ATTRIBUTE = 0x08;
constexpr uint32_t ANDROID_PACKAGE_ID = 0x01;

struct hasher {
    struct resource_digest *digest;
    const struct string_pool *strings;
    resource_id_array *references;
};

static void add_number(const struct hasher *hasher, uint64_t number)
{
    hasher->digest->exact = hash_add_number(hasher->digest->exact, number);
    hasher->digest->masked = hash_add_number(hasher->digest->masked, number);
}

static void add_id(const struct hasher *hasher, uint32_t id)
{
    /* Package 2 with type 0 is an array index. */
    if (id >> 24 <= ANDROID_PACKAGE_ID || !(id >> 16 & 0xFF)) {
        add_number(hasher, id);
        return;
    }
    hasher->digest->exact = hash_add_number(hasher->digest->exact, id);
    array_push(hasher->references, id);
}

static void add_item(const struct hasher *hasher, uint32_t key, uint8_t type, uint32_t data)
{
    add_id(hasher, key);
    add_number(hasher, type);
    if (type == RES_VALUE_STRING) {
        char text[MAX_RESOURCE_STRING_SIZE];
        string_pool_get(hasher->strings, data, text, sizeof text);
        add_number(hasher, hash_add_text(0, text));
    } else if (type == RES_VALUE_REFERENCE || type == RES_VALUE_ATTRIBUTE ||
               type == RES_VALUE_DYNAMIC_REFERENCE || type == RES_VALUE_DYNAMIC_ATTRIBUTE) {
        add_id(hasher, data);
    } else {
        add_number(hasher, data);
    }
}

/* Returns false if `contents` is not binary XML. */
static bool add_xml(struct hasher hasher, struct span contents)
{
    struct xml xml;
    if (!xml_open(contents, &xml, &(struct error){}))
        return false;
    hasher.strings = &xml.strings;
    for (struct xml_element element; xml_next(&xml, &element);) {
        add_number(&hasher, hash_add_text(element.depth, element.name));
        for (size_t i = 0; i < element.attribute_count; i++) {
            struct xml_attribute attribute = xml_get_attribute(&xml, &element, i);
            add_item(&hasher, attribute.id, attribute.type, attribute.data);
        }
    }
    return true;
}

bool resource_digest_add(struct resource_digest *digest, const struct zip *zip,
                         const struct resource_table *table, const struct resource_value *value,
                         resource_id_array *references, struct error *error)
{
    struct hasher hasher = {digest, &table->strings, references};
    add_number(&hasher, hash_add_bytes(0, value->config.data, value->config.size));
    char name[RESOURCE_NAME_SIZE];
    const struct zip_entry *file =
        resource_table_get_file_name(table, value, name) ? zip_find(zip, name) : nullptr;
    if (!file) {
        struct resource_entry entry = resource_entry_parse(value->entry);
        add_item(&hasher, 0, entry.value.type, entry.value.data);
        struct typed_value item;
        for (uint32_t key; resource_entry_read_item(&entry, &key, &item);)
            add_item(&hasher, key, item.type, item.data);
        return array_check(references, error);
    }
    uint64_t file_hash = hash_add_number(file->crc32, file->size);
    CLEANUP(buffer_free) struct buffer contents = {};
    bool is_xml = text_ends_with(name, ".xml");
    bool ok = !is_xml || zip_extract(zip, file, &contents, error);
    if (ok && is_xml && add_xml(hasher, buffer_span(&contents)))
        digest->exact = hash_add_number(digest->exact, file_hash); /* covers text nodes too */
    else
        add_number(&hasher, file_hash);
    return ok && array_check(references, error);
}
