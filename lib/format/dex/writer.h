/* Writes the parts of a dex file that follow from its sections: the header, the map list, the
 * checksum and the signature. The caller writes the items and describes them in a dex_layout. */
#pragma once

#include "format/dex/dex.h"

constexpr uint32_t DEX_MAX_MAP_SIZE = 4 + DEX_SECTION_COUNT * DEX_MAP_ENTRY_SIZE;

/* Offsets count from the start of the file, which from version 041 may hold several dex files. */
struct dex_layout {
    unsigned version;     /* such as 35 */
    uint32_t end;         /* offset of the end of this dex */
    uint32_t file_size;   /* of the whole container; written only from version 041 */
    uint32_t data_offset; /* data_off; 0 for the first section after the header and the tables */
    struct dex_extent sections[DEX_SECTION_COUNT];
    uint8_t order[DEX_SECTION_COUNT]; /* the non-empty sections, by ascending offset */
    size_t section_count;             /* length of `order` */
};

/* Records a section, unless it is empty. Sections at the same offset stay in the order of the
 * calls. Add each at most once. */
void dex_add_section(struct dex_layout *layout, enum dex_section section, struct dex_extent extent);

uint32_t dex_get_header_size(const struct dex_layout *layout);
uint32_t dex_get_map_size(const struct dex_layout *layout);
/* Writes dex_get_header_size bytes, with zeros for the checksum, signature and link section. */
void dex_write_header(const struct dex_layout *layout, uint8_t *header);
/* Writes dex_get_map_size bytes. */
void dex_write_map(const struct dex_layout *layout, uint8_t *map);

/* Below, `dex` runs from a header to the end of its dex, and has at least DEX_HEADER_SIZE bytes. */

uint32_t dex_compute_checksum(struct span dex);
void dex_compute_signature(struct span dex, uint8_t signature[DEX_SIGNATURE_SIZE]);
/* Stores `signature` in the header, and then the checksum, which covers it. */
void dex_write_checksums(uint8_t *dex, size_t size, const uint8_t signature[DEX_SIGNATURE_SIZE]);
