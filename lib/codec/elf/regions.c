/* Classifies the sections of two builds of a library, and pairs them as regions. */
#include "base/text.h"
#include "codec/elf/encode.h"
#include "format/elf/reader.h"

constexpr size_t MAX_SECTION_COUNT = 256;
constexpr size_t MIN_REGION_SIZE = 64;

/* Nearly every A32 instruction has the condition "always" in its top four bits. */
static enum region_kind classify_arm_code(struct span code)
{
    size_t unconditional_count = 0;
    for (size_t offset = 3; offset < code.size; offset += 4)
        unconditional_count += code.data[offset] >> 4 == 0xE;
    return unconditional_count > code.size / 8 ? REGION_A32 : REGION_T32;
}

static enum region_kind classify_code(uint16_t machine, struct span code)
{
    if (machine == EM_AARCH64)
        return REGION_A64;
    if (machine == EM_ARM)
        return classify_arm_code(code);
    return machine == EM_386 || machine == EM_X86_64 ? REGION_X86 : REGION_KIND_COUNT;
}

/* Returns REGION_KIND_COUNT if `section` is not scanned for references. */
static enum region_kind classify_section(const struct elf_file *elf,
                                         const struct elf_section *section)
{
    if (section->bytes.size < MIN_REGION_SIZE)
        return REGION_KIND_COUNT;
    if (section->flags & SHF_EXECINSTR)
        return classify_code(elf->machine, section->bytes);
    if (text_equal(section->name, ".eh_frame"))
        return REGION_EH_FRAME;
    if (text_equal(section->name, ".eh_frame_hdr"))
        return REGION_EH_FRAME_HDR;
    if (text_equal(section->name, ".ARM.exidx"))
        return REGION_ARM_EXIDX;
    if (section->flags & SHF_WRITE || section->type == SHT_RELA || section->type == SHT_REL ||
        section->type == SHT_DYNSYM || section->type == SHT_SYMTAB)
        return elf->elf_class == ELFCLASS64 ? REGION_POINTERS_64 : REGION_POINTERS_32;
    return REGION_KIND_COUNT;
}

static bool parse_image(struct span bytes, struct elf_file *elf, struct image *image)
{
    if (!elf_parse_header(bytes, elf) || elf->is_header_truncated ||
        elf->section_count > MAX_SECTION_COUNT)
        return false;
    *image = (struct image){.bytes = bytes};
    for (size_t i = 0; i < elf->section_count; i++) {
        struct elf_section section = elf_get_section(elf, i);
        uint32_t end = (uint32_t)(section.address + section.size);
        if (section.flags & SHF_ALLOC && end > image->address_end)
            image->address_end = end;
    }
    return true;
}

static bool can_add_region(const struct image *image, const struct elf_section *section)
{
    if (!image->region_count)
        return true;
    const struct region *last = &image->regions[image->region_count - 1];
    return image->region_count < MAX_REGIONS && section->offset >= last->offset + last->size;
}

static void add_region(struct image *image, enum region_kind kind,
                       const struct elf_section *section)
{
    image->regions[image->region_count++] = (struct region){
        kind, (uint32_t)section->offset, (uint32_t)section->bytes.size, (uint32_t)section->address};
}

bool elf_delta_pair_regions(struct span old_file, struct span new_file, struct image *old,
                            struct image *new, struct error *error)
{
    struct elf_file old_elf, new_elf;
    if (!parse_image(old_file, &old_elf, old) || !parse_image(new_file, &new_elf, new))
        return FAIL(error, ERROR_UNSUPPORTED, "not a pair of ELF libraries");
    for (size_t i = 0; i < old_elf.section_count; i++) {
        struct elf_section old_section = elf_get_section(&old_elf, i);
        enum region_kind kind = classify_section(&old_elf, &old_section);
        for (size_t j = 0; kind != REGION_KIND_COUNT && j < new_elf.section_count; j++) {
            struct elf_section new_section = elf_get_section(&new_elf, j);
            if (text_equal(old_section.name, new_section.name) &&
                classify_section(&new_elf, &new_section) == kind &&
                can_add_region(old, &old_section) && can_add_region(new, &new_section)) {
                add_region(old, kind, &old_section);
                add_region(new, kind, &new_section);
            }
        }
    }
    return old->region_count ||
           FAIL(error, ERROR_UNSUPPORTED, "the libraries have no section in common");
}
