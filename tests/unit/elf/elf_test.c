#include "base/array.h"
#include "format/elf/reader.h"
#include "unit.h"

constexpr uint32_t LOAD_ADDRESS = 0x10000;
#define STRINGS "\0.strtab\0.bss\0libfirst.so\0libsecond.so\0libself.so"
constexpr uint32_t STRTAB_NAME = 1;
constexpr uint32_t BSS_NAME = 9;
constexpr uint32_t FIRST_NAME = 14;
constexpr uint32_t SECOND_NAME = 26;
constexpr uint32_t SELF_NAME = 39;

/* Defines `library32` or `library64` from the structures of <elf.h>. */
#define DEFINE_LIBRARY(bits, machine)                                                              \
    static const struct library##bits {                                                            \
        Elf##bits##_Ehdr header;                                                                   \
        Elf##bits##_Phdr segments[3];                                                              \
        Elf##bits##_Dyn dynamic[6];                                                                \
        Elf##bits##_Shdr sections[3];                                                              \
        char strings[sizeof STRINGS];                                                              \
    } library##bits = {                                                                            \
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS##bits},                \
                   .e_machine = (machine),                                                         \
                   .e_phoff = offsetof(struct library##bits, segments),                            \
                   .e_phnum = 3,                                                                   \
                   .e_shoff = offsetof(struct library##bits, sections),                            \
                   .e_shentsize = sizeof(Elf##bits##_Shdr),                                        \
                   .e_shnum = 3,                                                                   \
                   .e_shstrndx = 1},                                                               \
        .segments = {{.p_type = PT_LOAD, .p_filesz = 16, .p_align = 65536},                        \
                     {.p_type = PT_LOAD,                                                           \
                      .p_offset = offsetof(struct library##bits, sections),                        \
                      .p_vaddr = LOAD_ADDRESS,                                                     \
                      .p_filesz = 4096,                                                            \
                      .p_align = 16384},                                                           \
                     {.p_type = PT_DYNAMIC,                                                        \
                      .p_offset = offsetof(struct library##bits, dynamic),                         \
                      .p_filesz = 6 * sizeof(Elf##bits##_Dyn),                                     \
                      .p_align = 8}},                                                              \
        .dynamic = {{DT_NEEDED, {FIRST_NAME}},                                                     \
                    {DT_SONAME, {SELF_NAME}},                                                      \
                    {DT_STRTAB, {LOAD_ADDRESS + 3 * sizeof(Elf##bits##_Shdr)}},                    \
                    {DT_NEEDED, {SECOND_NAME}},                                                    \
                    {DT_NULL, {0}},                                                                \
                    {DT_NEEDED, {SELF_NAME}}},                                                     \
        .sections = {{.sh_name = sizeof STRINGS, .sh_size = UINT32_MAX},                           \
                     {.sh_name = STRTAB_NAME,                                                      \
                      .sh_type = SHT_STRTAB,                                                       \
                      .sh_offset = offsetof(struct library##bits, strings),                        \
                      .sh_size = sizeof STRINGS},                                                  \
                     {.sh_name = BSS_NAME,                                                         \
                      .sh_type = SHT_NOBITS,                                                       \
                      .sh_flags = SHF_WRITE,                                                       \
                      .sh_addr = 0x20000,                                                          \
                      .sh_offset = 4,                                                              \
                      .sh_size = 8}},                                                              \
        .strings = STRINGS,                                                                        \
    }
DEFINE_LIBRARY(32, EM_ARM);
DEFINE_LIBRARY(64, EM_AARCH64);

static const struct span libraries[] = {{(const uint8_t *)&library32, sizeof library32},
                                        {(const uint8_t *)&library64, sizeof library64}};

static struct elf_file parse_header(struct span bytes)
{
    struct elf_file elf;
    assert_true(elf_parse_header(bytes, &elf));
    return elf;
}

TEST(header_and_sections_are_read_in_both_classes)
{
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        struct elf_file elf = parse_header(libraries[i]);
        assert_false(elf.is_header_truncated);
        assert_int_equal(elf.elf_class, i ? ELFCLASS64 : ELFCLASS32);
        assert_int_equal(elf.machine, i ? EM_AARCH64 : EM_ARM);
        assert_int_equal(elf.section_count, 3);

        struct elf_section invalid = elf_get_section(&elf, 0);
        assert_string_equal(invalid.name, "");
        assert_int_equal(invalid.bytes.size, 0);

        struct elf_section strings = elf_get_section(&elf, 1);
        assert_string_equal(strings.name, ".strtab");
        assert_true(span_equal(strings.bytes, SPAN_OF(STRINGS "\0")));

        struct elf_section bss = elf_get_section(&elf, 2);
        assert_string_equal(bss.name, ".bss");
        assert_int_equal(bss.type, SHT_NOBITS);
        assert_int_equal(bss.flags, SHF_WRITE);
        assert_int_equal(bss.address, 0x20000);
        assert_int_equal(bss.offset, 4);
        assert_int_equal(bss.size, 8);
        assert_int_equal(bss.bytes.size, 0);
    }
}

TEST(load_alignment_is_the_minimum_over_load_segments)
{
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        struct elf_file elf = parse_header(libraries[i]);
        assert_int_equal(elf_get_load_alignment(&elf), 16384);
        elf.segment_count = 0;
        assert_int_equal(elf_get_load_alignment(&elf), UINT64_MAX);
        elf.segment_count = UINT16_MAX;
        assert_int_equal(elf_get_load_alignment(&elf), 0);
    }
}

TEST(only_exact_needed_entries_before_the_terminator_match)
{
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        struct elf_file elf = parse_header(libraries[i]);
        assert_true(elf_needs_library(&elf, "libfirst.so"));
        assert_true(elf_needs_library(&elf, "libsecond.so"));
        assert_false(elf_needs_library(&elf, "libfirst"));
        assert_false(elf_needs_library(&elf, "libself.so"));
    }
}

TEST(file_without_the_magic_is_rejected)
{
    struct elf_file elf = parse_header(libraries[0]);
    assert_false(elf_parse_header(SPAN_OF("not an ELF file, but long enough"), &elf));
    assert_int_equal(elf.machine, EM_NONE);
    assert_false(elf_needs_library(&elf, "libfirst.so"));
}

/* Reads an exact-size heap copy, so that the sanitizers detect any access beyond its end. */
static void read_all_fields(struct span original, size_t corrupt_offset)
{
    AUTO_FREE uint8_t *copy = malloc(original.size);
    assert_non_null(copy);
    memcpy(copy, original.data, original.size);
    if (corrupt_offset < original.size)
        copy[corrupt_offset] = 0xFF;
    struct elf_file elf = parse_header((struct span){copy, original.size});
    for (size_t i = 0; i < elf.section_count; i++) {
        struct elf_section section = elf_get_section(&elf, i);
        assert_true(strlen(section.name) < original.size);
        assert_true(section.bytes.data + section.bytes.size <= copy + original.size);
    }
    elf_get_load_alignment(&elf);
    assert_false(elf_needs_library(&elf, "libabsent.so"));
}

TEST(truncated_and_corrupt_files_are_read_within_bounds)
{
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        for (size_t offset = SELFMAG; offset < libraries[i].size; offset++) {
            struct span truncated = {libraries[i].data, offset};
            assert_int_equal(parse_header(truncated).is_header_truncated,
                             offset < (i ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr)));
            read_all_fields(truncated, SIZE_MAX);
            read_all_fields(libraries[i], offset);
        }
}

RUN_TESTS(cmocka_unit_test(header_and_sections_are_read_in_both_classes),
          cmocka_unit_test(load_alignment_is_the_minimum_over_load_segments),
          cmocka_unit_test(only_exact_needed_entries_before_the_terminator_match),
          cmocka_unit_test(file_without_the_magic_is_rejected),
          cmocka_unit_test(truncated_and_corrupt_files_are_read_within_bounds))
