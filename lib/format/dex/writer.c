#include "format/dex/writer.h"

#include <libdeflate.h>
#include <sha1.h>

void dex_add_section(struct dex_layout *layout, enum dex_section section, struct dex_extent extent)
{
    if (!extent.count)
        return;
    layout->sections[section] = extent;
    size_t i = layout->section_count++;
    for (; i && layout->sections[layout->order[i - 1]].offset > extent.offset; i--)
        layout->order[i] = layout->order[i - 1];
    layout->order[i] = (uint8_t)section;
}

uint32_t dex_get_header_size(const struct dex_layout *layout)
{
    return layout->version >= DEX_CONTAINER_VERSION ? DEX_CONTAINER_HEADER_SIZE : DEX_HEADER_SIZE;
}

uint32_t dex_get_map_size(const struct dex_layout *layout)
{
    return (uint32_t)(4 + layout->section_count * DEX_MAP_ENTRY_SIZE);
}

static uint32_t get_data_offset(const struct dex_layout *layout)
{
    for (size_t i = 0; !layout->data_offset && i < layout->section_count; i++) {
        enum dex_section section = layout->order[i];
        if (section >= DEX_TABLE_COUNT && section != DEX_HEADER)
            return layout->sections[section].offset;
    }
    return layout->data_offset;
}

void dex_write_header(const struct dex_layout *layout, uint8_t *header)
{
    const struct dex_extent *sections = layout->sections;
    bool is_container = layout->version >= DEX_CONTAINER_VERSION;
    uint32_t fields[(DEX_CONTAINER_HEADER_SIZE - DEX_FILE_SIZE_OFFSET) / 4] = {
        layout->end - sections[DEX_HEADER].offset, dex_get_header_size(layout), DEX_ENDIAN_TAG};
    uint32_t *field = &fields[5]; /* after link_size and link_off */
    *field++ = sections[DEX_MAP_LIST].offset;
    for (enum dex_section table = 0; table < DEX_TABLE_COUNT; table++) {
        if (table != DEX_CALL_SITE_IDS && table != DEX_METHOD_HANDLES) {
            *field++ = sections[table].count;
            *field++ = sections[table].offset;
        }
    }
    *field++ = is_container ? 0 : layout->end - get_data_offset(layout);
    *field++ = is_container ? 0 : get_data_offset(layout);
    *field++ = layout->file_size; /* this field and the next exist only in a container */
    *field = sections[DEX_HEADER].offset;
    uint8_t prefix[DEX_FILE_SIZE_OFFSET] = "dex\n0";
    prefix[5] = (uint8_t)('0' + layout->version / 10 % 10);
    prefix[6] = (uint8_t)('0' + layout->version % 10);
    memcpy(header, prefix, sizeof prefix);
    memcpy(header + sizeof prefix, fields, dex_get_header_size(layout) - sizeof prefix);
}

void dex_write_map(const struct dex_layout *layout, uint8_t *map)
{
    store_u32(map, (uint32_t)layout->section_count);
    for (size_t i = 0; i < layout->section_count; i++) {
        enum dex_section section = layout->order[i];
        const uint32_t entry[] = {dex_section_formats[section].map_type,
                                  layout->sections[section].count,
                                  layout->sections[section].offset};
        memcpy(map + 4 + i * sizeof entry, entry, sizeof entry);
    }
}

uint32_t dex_compute_checksum(struct span dex)
{
    return libdeflate_adler32(1, dex.data + DEX_SIGNATURE_OFFSET, dex.size - DEX_SIGNATURE_OFFSET);
}

void dex_compute_signature(struct span dex, uint8_t signature[DEX_SIGNATURE_SIZE])
{
    SHA1_CTX context;
    SHA1Init(&context);
    SHA1Update(&context, dex.data + DEX_FILE_SIZE_OFFSET, dex.size - DEX_FILE_SIZE_OFFSET);
    SHA1Final(signature, &context);
}

void dex_write_checksums(uint8_t *dex, size_t size, const uint8_t signature[DEX_SIGNATURE_SIZE])
{
    memcpy(dex + DEX_SIGNATURE_OFFSET, signature, DEX_SIGNATURE_SIZE);
    store_u32(dex + DEX_CHECKSUM_OFFSET, dex_compute_checksum((struct span){dex, size}));
}
