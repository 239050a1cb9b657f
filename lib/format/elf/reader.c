#include "format/elf/reader.h"

struct segment {
    uint32_t type;
    uint64_t offset, address, file_size, alignment;
};

/* Reads a field whose width depends on the class. */
static uint64_t read_word(const struct elf_file *elf, struct cursor *cursor)
{
    return elf->elf_class == ELFCLASS64 ? cursor_u64(cursor) : cursor_u32(cursor);
}

bool elf_parse_header(struct span bytes, struct elf_file *elf)
{
    *elf = (struct elf_file){0};
    if (!span_starts_with(bytes, SPAN_OF(ELFMAG)))
        return false;
    struct cursor header = cursor_at(bytes, EI_CLASS);
    elf->bytes = bytes;
    elf->elf_class = cursor_u8(&header);
    cursor_seek(&header, offsetof(Elf32_Ehdr, e_machine));
    elf->machine = cursor_u16(&header);
    cursor_skip(&header, elf->elf_class == ELFCLASS64 ? 12 : 8); /* e_version, e_entry */
    elf->segment_table_offset = read_word(elf, &header);
    elf->section_table_offset = read_word(elf, &header);
    cursor_skip(&header, 8); /* e_flags, e_ehsize, e_phentsize */
    elf->segment_count = cursor_u16(&header);
    elf->section_header_size = cursor_u16(&header);
    elf->section_count = cursor_u16(&header);
    elf->section_names = elf_get_section(elf, cursor_u16(&header)).bytes;
    elf->is_header_truncated = header.failed;
    return true;
}

struct elf_section elf_get_section(const struct elf_file *elf, size_t index)
{
    struct cursor header = cursor_at(elf->bytes, elf->section_table_offset);
    cursor_skip(&header, (uint64_t)index * elf->section_header_size);
    struct cursor name = cursor_at(elf->section_names, cursor_u32(&header));
    struct elf_section section = {.name = "", .type = cursor_u32(&header)};
    section.flags = read_word(elf, &header);
    section.address = read_word(elf, &header);
    section.offset = read_word(elf, &header);
    section.size = read_word(elf, &header);
    if (cursor_left(&name) && memchr(name.data + name.at, 0, cursor_left(&name)))
        section.name = (const char *)name.data + name.at;
    struct cursor contents = cursor_at(elf->bytes, section.offset);
    section.bytes = cursor_take(&contents, section.type == SHT_NOBITS ? 0 : section.size);
    return section;
}

/* Reads the next program header. Returns false if it exceeds the file. */
static bool read_segment(const struct elf_file *elf, struct cursor *table, struct segment *segment)
{
    bool is_64_bit = elf->elf_class == ELFCLASS64;
    segment->type = cursor_u32(table);
    cursor_skip(table, is_64_bit ? 4 : 0); /* p_flags, if 64-bit */
    segment->offset = read_word(elf, table);
    segment->address = read_word(elf, table);
    cursor_skip(table, is_64_bit ? 8 : 4); /* p_paddr */
    segment->file_size = read_word(elf, table);
    cursor_skip(table, 8); /* p_memsz, and p_flags if 32-bit */
    segment->alignment = read_word(elf, table);
    return !table->failed;
}

uint64_t elf_get_load_alignment(const struct elf_file *elf)
{
    struct cursor table = cursor_at(elf->bytes, elf->segment_table_offset);
    struct segment segment;
    uint64_t alignment = UINT64_MAX;
    for (size_t i = 0; i < elf->segment_count && read_segment(elf, &table, &segment); i++)
        if (segment.type == PT_LOAD && segment.alignment < alignment)
            alignment = segment.alignment;
    return table.failed ? 0 : alignment;
}

/* Returns a cursor at virtual `address` in a segment of `type`, or at the start of the first such
 * segment if `address` is 0. The cursor is empty if there is no such segment. */
static struct cursor find_segment(const struct elf_file *elf, uint32_t type, uint64_t address)
{
    struct cursor table = cursor_at(elf->bytes, elf->segment_table_offset);
    struct segment segment;
    for (size_t i = 0; i < elf->segment_count && read_segment(elf, &table, &segment); i++) {
        uint64_t relative_offset = address ? address - segment.address : 0;
        if (segment.type == type && relative_offset < segment.file_size)
            return cursor_at(elf->bytes, segment.offset + relative_offset);
    }
    return (struct cursor){0};
}

/* Advances past the next dynamic entry with `tag`, and stores its value. Stops at DT_NULL. */
static bool find_dynamic_entry(const struct elf_file *elf, struct cursor *entries, uint64_t tag,
                               uint64_t *value)
{
    for (uint64_t entry_tag; (entry_tag = read_word(elf, entries)) != DT_NULL;) {
        *value = read_word(elf, entries);
        if (entry_tag == tag)
            return !entries->failed;
    }
    return false;
}

bool elf_needs_library(const struct elf_file *elf, const char *name)
{
    const struct cursor dynamic = find_segment(elf, PT_DYNAMIC, 0);
    struct cursor strings = {0};
    uint64_t value;
    for (struct cursor entries = dynamic; find_dynamic_entry(elf, &entries, DT_STRTAB, &value);)
        strings = find_segment(elf, PT_LOAD, value);
    struct span expected = {(const uint8_t *)name, strlen(name) + 1};
    for (struct cursor entries = dynamic; find_dynamic_entry(elf, &entries, DT_NEEDED, &value);) {
        struct cursor string = strings;
        cursor_skip(&string, value);
        if (span_equal(cursor_take(&string, expected.size), expected))
            return true;
    }
    return false;
}
