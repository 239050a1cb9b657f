#include "library.h"

#include <elf.h>

#include "codec_fixture.h"

constexpr uint32_t FUNCTION_COUNT = 600;
constexpr uint32_t TEXT_OFFSET = 4096;
constexpr uint32_t CIE_SIZE = 20;
constexpr uint32_t FDE_SIZE = 20;
enum { TEXT = 1, RELA, EH_FRAME, EH_FRAME_HDR, NAMES, SECTION_COUNT };

static const char names[] = "\0.text\0.rela.dyn\0.eh_frame\0.eh_frame_hdr\0.shstrtab";

/* Addresses are offsets in the file. */
struct linker {
    struct buffer file;
    uint32_t function_addresses[FUNCTION_COUNT + 1];
    Elf64_Shdr sections[SECTION_COUNT];
    uint64_t seed;
};

static uint32_t get_offset(const struct linker *linker)
{
    return (uint32_t)linker->file.size;
}

static uint32_t pick_function_address(struct linker *linker)
{
    return linker->function_addresses[next_random_below(&linker->seed, FUNCTION_COUNT)];
}

static void write_text(struct linker *linker, uint32_t nop_count)
{
    for (size_t i = 0; i < FUNCTION_COUNT; i++) {
        linker->function_addresses[i] = get_offset(linker);
        for (int j = 0; j < 8; j++)
            buffer_u32(&linker->file,
                       0x8B000000 | (uint32_t)next_random_below(&linker->seed, 1 << 21));
        for (uint32_t j = 0; i % 100 == 50 && j < nop_count; j++)
            buffer_u32(&linker->file, 0xD503201F);
        buffer_u32(&linker->file,
                   0x94000000 | (pick_function_address(linker) - get_offset(linker)) << 4 >> 6);
        uint32_t target = pick_function_address(linker),
                 pages = (target >> 12) - (get_offset(linker) >> 12);
        buffer_u32(&linker->file, 0x90000008 | (pages & 3) << 29 | (pages >> 2 & 0x7FFFF) << 5);
        buffer_u32(&linker->file, 0x91000108 | (target & 0xFFF) << 10);
    }
}

static void write_entry(struct linker *linker, int section, size_t function)
{
    uint32_t start = (uint32_t)linker->sections[section].sh_offset;
    struct buffer *file = &linker->file;
    if (section == RELA) {
        Elf64_Rela entry = {0x100000 + 8 * function, R_AARCH64_RELATIVE,
                            pick_function_address(linker)};
        buffer_append(file, &entry, sizeof entry);
    } else if (section == EH_FRAME) {
        buffer_u32(file, FDE_SIZE - 4);
        buffer_u32(file, get_offset(linker) - start);
        buffer_u32(file, linker->function_addresses[function] - get_offset(linker));
        buffer_u32(file, (uint32_t)next_random_below(&linker->seed, 256));
        buffer_u32(file, (uint32_t)next_random(&linker->seed) << 8);
    } else {
        uint64_t fde = linker->sections[EH_FRAME].sh_offset + CIE_SIZE + function * FDE_SIZE;
        buffer_u32(file, linker->function_addresses[function] - start);
        buffer_u32(file, (uint32_t)fde - start);
    }
}

static void write_section(struct linker *linker, int index, uint32_t nop_count)
{
    static const uint8_t cie[CIE_SIZE] = {16, [8] = 1, 'z', 'R', 0, 1, 0x7C, 30, 1, 0x1B};
    static const uint32_t table_header[] = {0x3B031B01, 0, FUNCTION_COUNT};
    Elf64_Shdr *section = &linker->sections[index];
    *section = (Elf64_Shdr){.sh_type = index == RELA ? SHT_RELA : SHT_PROGBITS,
                            .sh_flags = index == TEXT ? SHF_ALLOC | SHF_EXECINSTR : SHF_ALLOC,
                            .sh_addr = get_offset(linker),
                            .sh_offset = get_offset(linker)};
    section->sh_name = section[-1].sh_name + (uint32_t)strlen(names + section[-1].sh_name) + 1;
    if (index == TEXT)
        write_text(linker, nop_count);
    else if (index == NAMES)
        buffer_append(&linker->file, names, sizeof names);
    else if (index == EH_FRAME)
        buffer_append(&linker->file, cie, sizeof cie);
    else if (index == EH_FRAME_HDR)
        buffer_append(&linker->file, table_header, sizeof table_header);
    for (size_t i = 0; index != TEXT && index != NAMES && i < FUNCTION_COUNT; i++)
        write_entry(linker, index, i);
    section->sh_size = get_offset(linker) - section->sh_offset;
}

struct buffer make_library(uint64_t seed, uint32_t nop_count)
{
    static const uint8_t padding[TEXT_OFFSET];
    struct linker linker = {};
    /* The first iteration computes the function addresses, which the second uses. */
    for (int iteration = 0; iteration < 2; iteration++) {
        linker.seed = seed;
        linker.file.size = 0;
        buffer_append(&linker.file, padding, sizeof padding);
        for (int i = TEXT; i < SECTION_COUNT; i++)
            write_section(&linker, i, nop_count);
    }
    Elf64_Ehdr header = {.e_ident = ELFMAG "\2\1\1",
                         .e_type = ET_DYN,
                         .e_machine = EM_AARCH64,
                         .e_shoff = get_offset(&linker),
                         .e_shentsize = sizeof(Elf64_Shdr),
                         .e_shnum = SECTION_COUNT,
                         .e_shstrndx = NAMES};
    memcpy(linker.file.data, &header, sizeof header);
    buffer_append(&linker.file, linker.sections, sizeof linker.sections);
    return linker.file;
}
