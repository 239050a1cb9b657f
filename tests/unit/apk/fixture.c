#include "unit.h"

#include <stdlib.h>

#include "apk/fixture.h"

struct buffer fixture_build_zip(const struct fixture_entry *entries)
{
    struct error error;
    struct buffer bytes = {};
    struct zip_writer writer;
    zip_writer_init(&writer, zip_append_to_buffer, &bytes);
    for (; entries->name; entries++)
        assert_ok(
            zip_writer_add(&writer, entries->name, entries->contents, entries->stored, &error));
    assert_ok(zip_writer_finish(&writer, &error));
    zip_writer_free(&writer);
    return bytes;
}

static void append_and_free(struct buffer *output, struct buffer *part)
{
    buffer_append(output, part->data, part->size);
    buffer_free(part);
}

void fixture_append_chunk(struct buffer *output, uint16_t type, struct buffer header,
                          struct buffer body)
{
    buffer_u16(output, type);
    buffer_u16(output, (uint16_t)(8 + header.size));
    buffer_u32(output, (uint32_t)(8 + header.size + body.size));
    append_and_free(output, &header);
    append_and_free(output, &body);
}

static void append_string(struct buffer *output, const char *text, bool utf8)
{
    size_t length = strlen(text);
    if (!utf8) {
        buffer_u16(output, (uint16_t)length);
        for (size_t i = 0; i <= length; i++)
            buffer_u16(output, (uint8_t)text[i]);
        return;
    }
    for (int length_index = 0; length_index < 2; length_index++) {
        if (length >= 0x80)
            buffer_u8(output, (uint8_t)(0x80 | length >> 8));
        buffer_u8(output, (uint8_t)length);
    }
    buffer_append(output, text, length + 1);
}

void fixture_append_pool(struct buffer *output, const char *const *strings, bool utf8)
{
    struct buffer header = {}, body = {}, texts = {};
    for (; *strings; strings++) {
        buffer_u32(&body, (uint32_t)texts.size);
        append_string(&texts, *strings, utf8);
    }
    buffer_u32(&header, (uint32_t)body.size / 4);
    buffer_u32(&header, 0);
    buffer_u32(&header, utf8 ? 0x100 : 0);
    buffer_u32(&header, 28 + (uint32_t)body.size);
    buffer_u32(&header, 0);
    append_and_free(&body, &texts);
    fixture_append_chunk(output, RES_STRING_POOL, header, body);
}

struct document {
    const char *strings[128];
    struct buffer ids; /* one for each string */
    struct buffer nodes;
};

static uint32_t add_string(struct document *document, const char *text, uint32_t id)
{
    size_t index = document->ids.size / 4;
    assert_true(index + 1 < COUNT_OF(document->strings));
    document->strings[index] = text;
    buffer_u32(&document->ids, id);
    return (uint32_t)index;
}

static void add_node(struct document *document, uint16_t type, struct buffer body)
{
    struct buffer header = {};
    buffer_u64(&header, 0);
    fixture_append_chunk(&document->nodes, type, header, body);
}

static void start_element(struct document *document, const struct fixture_element *element)
{
    uint16_t count = 0;
    while (element->attributes[count].name)
        count++;
    struct buffer body = {};
    buffer_u32(&body, UINT32_MAX);
    buffer_u32(&body, add_string(document, element->name, 0));
    buffer_u16(&body, 20);
    buffer_u16(&body, 20);
    buffer_u64(&body, count);
    for (const struct fixture_attribute *attribute = element->attributes; attribute->name;
         attribute++) {
        buffer_u32(&body, UINT32_MAX);
        buffer_u32(&body, add_string(document, attribute->name, attribute->id));
        buffer_u32(&body, UINT32_MAX);
        buffer_u32(&body, 8 | (uint32_t)(attribute->text ? RES_VALUE_STRING : attribute->type)
                                  << 24);
        buffer_u32(&body,
                   attribute->text ? add_string(document, attribute->text, 0) : attribute->data);
    }
    add_node(document, 0x0102, body);
}

struct buffer fixture_build_xml(const struct fixture_element *elements, bool utf8)
{
    struct document document = {};
    for (; elements->name; elements++) {
        start_element(&document, elements);
        for (size_t open_count = elements->depth + 1; open_count > elements[1].depth; open_count--)
            add_node(&document, 0x0103, (struct buffer){});
    }
    struct buffer body = {}, file = {};
    fixture_append_pool(&body, document.strings, utf8);
    fixture_append_chunk(&body, 0x0180, (struct buffer){}, document.ids);
    append_and_free(&body, &document.nodes);
    fixture_append_chunk(&file, 0x0003, (struct buffer){}, body);
    return file;
}

struct buffer fixture_mutate_bytes(struct span original, uint64_t *seed)
{
    static const uint8_t extremes[] = {0x00, 0x01, 0x7F, 0x80, 0xFF};
    size_t size =
        next_random(seed) % 8 ? original.size : 1 + (size_t)next_random(seed) % original.size;
    struct buffer copy = {.data = malloc(size), .size = size, .capacity = size};
    if (!copy.data)
        abort();
    memcpy(copy.data, original.data, size);
    for (uint64_t remaining = 1 + next_random(seed) % 3; remaining; remaining--) {
        uint64_t random = next_random(seed);
        size_t offset = (size_t)next_random(seed) % size;
        memset(copy.data + offset, random & 1 ? (uint8_t)(random >> 8) : extremes[random % 5],
               min_size(random & 2 ? 4 : 1, size - offset));
    }
    return copy;
}
