/* Reads untrusted little-endian ELF files of either class, without allocating. Results point into
 * the file's bytes. A field beyond the end of the file reads as 0. */
#pragma once

#include <elf.h>

#include "base/cursor.h"
#include "base/error.h"

struct elf_file {
    struct span bytes, section_names;
    bool is_header_truncated;
    uint8_t elf_class; /* any value but ELFCLASS64 is read as 32-bit */
    uint16_t machine, segment_count, section_count, section_header_size;
    uint64_t segment_table_offset, section_table_offset;
};

struct elf_section {
    const char *name; /* "" if sh_name is invalid */
    uint32_t type;
    uint64_t flags, address, offset, size;
    struct span bytes; /* empty for SHT_NOBITS, or if the range exceeds the file */
};

/* Parses the file header. Returns false, and zeroes `elf`, if `bytes` lacks the ELF magic. */
NODISCARD bool elf_parse_header(struct span bytes, struct elf_file *elf);
struct elf_section elf_get_section(const struct elf_file *elf, size_t index);
/* Returns the smallest p_align of the PT_LOAD segments: UINT64_MAX if there is none, and 0 if the
 * program headers exceed the file. */
uint64_t elf_get_load_alignment(const struct elf_file *elf);
/* Returns whether the dynamic segment has a DT_NEEDED entry equal to `name`. */
bool elf_needs_library(const struct elf_file *elf, const char *name);
