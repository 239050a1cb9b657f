/* Has its own header and map writer, so that the tests check dex/writer.h independently. */
#include "synthetic_dex.h"

#include <sha1.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

#include "base/array.h"
#include "synthetic_items.h"
#include "unit.h"

struct map_entry {
    uint32_t type, count, offset;
};

/* One dex, of which a container has several. */
struct member {
    uint32_t start;
    struct map_entry sections[SYNTHETIC_SECTION_COUNT];
    ARRAY_OF(struct map_entry) map;
};

static uint32_t align_buffer(struct buffer *out, size_t alignment)
{
    while (out->size % alignment)
        buffer_u8(out, 0);
    return (uint32_t)out->size;
}

static void add_map_entry(struct member *member, struct map_entry entry)
{
    if (entry.count)
        array_push(&member->map, entry);
}

static void write_section(struct generator *generator, struct member *member,
                          enum dex_section section)
{
    const struct dex_section_format *format = &dex_section_formats[section];
    struct buffer *out = &generator->synthetic->bytes;
    bool shuffled = generator->build.features & FEATURE_SHUFFLED && section >= DEX_TABLE_COUNT;
    uint32_t start = align_buffer(out, format->alignment);
    /* Shuffling defers some items to a second pass. */
    for (uint32_t pass = 0; pass < 2; pass++) {
        for (uint32_t position = 0; position < generator->count; position++) {
            uint64_t random_value = synthetic_hash_values(generator->build.revision, section,
                                                          generator->keys[position]);
            if (pass == (shuffled && random_value % 8 == 0)) {
                generator->offsets[section][position] = align_buffer(out, format->alignment);
                synthetic_write_item(generator, section, position);
            }
        }
    }
    member->sections[section] =
        (struct map_entry){format->map_type, generator->count, generator->count ? start : 0};
    add_map_entry(member, member->sections[section]);
}

static void write_opaque_section(struct generator *generator, struct member *member, uint32_t type)
{
    struct buffer *out = &generator->synthetic->bytes;
    add_map_entry(member, (struct map_entry){type, 1, align_buffer(out, 4)});
    buffer_u32(out, 4 + generator->count);
    for (uint32_t position = 0; position < generator->count; position++)
        buffer_u8(out, (uint8_t)synthetic_hash_values(generator->build.seed, type,
                                                      generator->keys[position]));
}

/* The tables come first in the file, but need the offsets of the data. */
static void write_tables(struct generator *generator, struct member *member, size_t offset,
                         bool has_strings)
{
    struct buffer *out = &generator->synthetic->bytes;
    size_t end = out->size;
    out->size = offset;
    for (unsigned table = !has_strings; table < DEX_TABLE_COUNT; table++)
        write_section(generator, member, table);
    out->size = end;
}

static void write_data(struct generator *generator, struct member *member, bool has_strings)
{
    static const uint8_t order[] = {
        DEX_DEBUG_INFO,           DEX_CODE,        DEX_TYPE_LISTS,
        DEX_CLASS_DATA,           DEX_ANNOTATIONS, DEX_ANNOTATION_SETS,
        DEX_ANNOTATION_SET_LISTS, DEX_DIRECTORIES, DEX_ENCODED_ARRAYS,
    };
    unsigned features = generator->build.features;
    for (size_t i = 0; i < sizeof order; i++) {
        if (has_strings && i == (features & FEATURE_STRINGS_LATE ? 7 : 0))
            write_section(generator, member, DEX_STRING_DATA);
        write_section(generator, member, order[i]);
    }
    if (features & FEATURE_HIDDEN_API)
        write_opaque_section(generator, member, 0xF000);
    if (features & FEATURE_UNKNOWN_SECTION)
        write_opaque_section(generator, member, 0x7777);
}

static int compare_offsets(const void *a, const void *b)
{
    return (int)((const struct map_entry *)a)->offset - (int)((const struct map_entry *)b)->offset;
}

static uint32_t write_map(struct buffer *out, struct member *member)
{
    uint32_t offset = align_buffer(out, 4);
    add_map_entry(member, (struct map_entry){0x0000, 1, member->start});
    add_map_entry(member, (struct map_entry){0x1000, 1, offset});
    array_sort(&member->map, compare_offsets);
    buffer_u32(out, (uint32_t)member->map.count);
    buffer_append(out, member->map.items, member->map.count * sizeof(struct map_entry));
    array_free(&member->map);
    return offset;
}

/* If `first` is not null, the new member shares its strings. */
static void write_member(struct generator *generator, struct member *member,
                         const struct member *first)
{
    static const uint8_t listed[] = {DEX_STRING_IDS, DEX_TYPE_IDS,   DEX_PROTO_IDS,
                                     DEX_FIELD_IDS,  DEX_METHOD_IDS, DEX_CLASS_DEFS};
    struct buffer *out = &generator->synthetic->bytes;
    bool container = generator->build.features & FEATURE_CONTAINER;
    uint32_t header_size = container ? 0x78 : 0x70;
    size_t size = header_size + (first ? 76 : 80) * (size_t)generator->count;
    *member = (struct member){.start = align_buffer(out, 4)};
    memset(buffer_extend(out, size), 0, size);
    if (first) {
        add_map_entry(member, member->sections[DEX_STRING_IDS] = first->sections[DEX_STRING_IDS]);
        add_map_entry(member, first->sections[DEX_STRING_DATA]);
    }
    write_data(generator, member, !first);
    write_tables(generator, member, member->start + header_size, !first);
    uint32_t map_offset = write_map(out, member);

    uint8_t *header = out->data + member->start;
    snprintf((char *)header, 8, "dex\n%03u",
             container ? 41 : (unsigned)max_size(generator->build.version, 35) % 100);
    store_u32(header + 0x20, (uint32_t)out->size - member->start);
    store_u32(header + 0x24, header_size);
    store_u32(header + 0x28, 0x12345678);
    store_u32(header + 0x34, map_offset);
    for (size_t i = 0; i < sizeof listed; i++) {
        store_u32(header + 0x38 + 8 * i, member->sections[listed[i]].count);
        store_u32(header + 0x3C + 8 * i, member->sections[listed[i]].offset);
    }
    if (!container) {
        store_u32(header + 0x68, (uint32_t)(out->size - size));
        store_u32(header + 0x6C, (uint32_t)size);
    }
}

static void write_checksums(struct buffer *out, uint32_t start, unsigned features)
{
    uint8_t *header = out->data + start;
    uint32_t size = load_u32(header + 0x20);
    if (features & FEATURE_CONTAINER) {
        store_u32(header + 0x70, (uint32_t)out->size);
        store_u32(header + 0x74, start);
    }
    SHA1_CTX sha1;
    SHA1Init(&sha1);
    SHA1Update(&sha1, header + 32, size - 32);
    SHA1Final(header + 12, &sha1);
    header[20] ^= (features & FEATURE_WRONG_SIGNATURE) != 0;
    store_u32(header + 8, (uint32_t)adler32(1, header + 12, size - 12));
    header[9] ^= (features & FEATURE_WRONG_CHECKSUM) != 0;
}

struct synthetic_dex synthetic_dex_generate(struct build build)
{
    struct synthetic_dex synthetic = {};
    struct generator generator = {.build = build, .synthetic = &synthetic};
    generator.keys = calloc((SYNTHETIC_SECTION_COUNT + 1) * (build.key_count + (size_t)1),
                            sizeof *generator.keys);
    assert_non_null(generator.keys);
    for (size_t section = 0; section < SYNTHETIC_SECTION_COUNT; section++)
        generator.offsets[section] = generator.keys + (section + 1) * build.key_count;
    for (uint32_t key = build.first_key; key < build.first_key + build.key_count; key++)
        if (!synthetic_is_changed(build, DEX_SECTION_COUNT, key))
            generator.keys[generator.count++] = key;

    struct member first;
    write_member(&generator, &first, nullptr);
    if (build.features & FEATURE_CONTAINER) {
        struct member second;
        generator.build.seed += 1000;
        write_member(&generator, &second, &first);
        write_checksums(&synthetic.bytes, second.start, build.features);
    } else if (build.features & FEATURE_TRAILER) {
        buffer_printf(&synthetic.bytes, "revision %u", build.revision);
    }
    write_checksums(&synthetic.bytes, 0, build.features);
    free(generator.keys);
    assert_false(synthetic.bytes.failed || synthetic.references.failed);
    return synthetic;
}

void synthetic_dex_free(struct synthetic_dex *synthetic)
{
    buffer_free(&synthetic->bytes);
    buffer_free(&synthetic->references);
}
