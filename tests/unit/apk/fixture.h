/* Small archives and binary resources, built in memory. */
#pragma once

#include "format/apk/xml.h"
#include "format/zip/zip_writer.h"

struct fixture_entry {
    const char *name;
    struct span contents;
    bool stored;
};

/* Every list argument ends with a zeroed element or nullptr. */
struct buffer fixture_build_zip(const struct fixture_entry *entries);

/* Appends a chunk, and frees `header` and `body`. */
void fixture_append_chunk(struct buffer *output, uint16_t type, struct buffer header,
                          struct buffer body);
/* Unless `utf8` is set, the strings must be ASCII. */
void fixture_append_pool(struct buffer *output, const char *const *strings, bool utf8);

struct fixture_attribute {
    const char *name;
    uint32_t id;
    const char *text; /* if nullptr, `type` and `data` give the value */
    uint8_t type;
    uint32_t data;
};

struct fixture_element {
    size_t depth;
    const char *name;
    struct fixture_attribute attributes[6];
};

struct buffer fixture_build_xml(const struct fixture_element *elements, bool utf8);

/* Returns a copy with a few bytes changed, truncated in 1 case of 8. The allocation has the exact
 * size, so that ASan detects any overread. */
struct buffer fixture_mutate_bytes(struct span original, uint64_t *seed);
