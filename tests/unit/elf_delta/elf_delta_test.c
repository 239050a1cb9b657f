#include <elf.h>
#include <libdeflate.h>

#include "codec/elf/elf_delta.h"
#include "codec_fixture.h"
#include "library.h"

constexpr Patchd__Codec ELF = PATCHD__CODEC__CODEC_ELF;

/* The words and their targets are as binutils disassembles them. */
TEST(instruction_targets_match_the_disassembler)
{
    static const struct {
        enum reference_kind kind;
        uint32_t word, base, target;
    } cases[] = {
        {REFERENCE_A64_BRANCH, 0x9400048D, 0, 0x1234},
        {REFERENCE_A64_BRANCH, 0x17FFFFFE, 4, 0xFFFFFFFC},
        {REFERENCE_A64_ADR, 0x70FFF7E3, 8, 0xFFFFFF07},
        {REFERENCE_A64_LOW_12, 0x91048C41, 12, 0x123},
        {REFERENCE_A64_LOW_12, 0xF9409441, 16, 296},
        {REFERENCE_A64_LOW_12, 0x3DC04C41, 20, 304},
        {REFERENCE_A64_LOW_12, 0x3944C441, 24, 305},
        {REFERENCE_A64_PAGE, 0xD0000023, 28, 0x6000},
        {REFERENCE_T32_BRANCH, 0xFA2BF123, 0, 0x12345A},
        {REFERENCE_T32_BRANCH, 0xF5E8F6DC, 4, 0xFFADCBD8},
        {REFERENCE_T32_BRANCH, 0xE91AF001, 10, 0x1240},
        {REFERENCE_A32_BRANCH, 0xEBFFFB70, 16, 0xFFFFEDD8},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        enum reference_kind kind = cases[i].kind;
        assert_int_equal(reference_read_target(kind, cases[i].word, cases[i].base),
                         cases[i].target);
        uint32_t retargeted = reference_write_target(kind, cases[i].word, 0x7000, 0x9540);
        assert_int_not_equal(retargeted, cases[i].word);
        assert_int_equal(reference_write_target(kind, retargeted, cases[i].base, cases[i].target),
                         cases[i].word);
    }
}

TEST(moved_targets_give_a_small_delta)
{
    struct buffer old = make_library(1, 0), new = make_library(1, 301);
    assert_true(
        assert_round_trip(PATCHD__CODEC__CODEC_BYTES, buffer_span(&old), buffer_span(&new)) > 2000);
    assert_in_range(assert_round_trip(ELF, buffer_span(&old), buffer_span(&new)), 1, 300);
    assert_in_range(assert_round_trip(ELF, buffer_span(&new), buffer_span(&old)), 1, 300);
    assert_in_range(assert_round_trip(ELF, buffer_span(&old), buffer_span(&old)), 1, 100);
    buffer_free(&old);
    buffer_free(&new);
}

TEST(unrelated_and_malformed_libraries_of_any_machine_round_trip)
{
    static const uint16_t machines[] = {EM_AARCH64, EM_ARM, EM_X86_64, EM_RISCV};
    for (uint64_t iteration = 0; iteration < 40; iteration++) {
        uint64_t seed = iteration;
        struct buffer files[] = {make_library(1, 0), make_library(1 + iteration % 3, 7)};
        for (struct buffer *file = files; file < files + 2; file++) {
            store_u16(file->data + offsetof(Elf64_Ehdr, e_machine), machines[iteration % 4]);
            for (int i = 0; i < 200; i++)
                file->data[64 + next_random_below(&seed, file->size - 1000)] = (uint8_t)i;
        }
        struct buffer *corrupt = &files[iteration / 4 % 2];
        /* Any section header but the last, which holds the names. */
        size_t header_end = corrupt->size - sizeof(Elf64_Shdr);
        corrupt->data[header_end - 1 - next_random_below(&seed, 4 * sizeof(Elf64_Shdr))] ^= 0x81;
        assert_round_trip(ELF, buffer_span(&files[0]), buffer_span(&files[1]));
        buffer_free(&files[0]);
        buffer_free(&files[1]);
    }
}

TEST(other_files_are_unsupported)
{
    struct buffer library = make_library(1, 0);
    const struct span others[] = {SPAN_OF(""), SPAN_OF(ELFMAG), {library.data, library.size / 2}};
    for (size_t i = 0; i < 2 * COUNT_OF(others); i++) {
        struct span files[] = {buffer_span(&library), others[i / 2]};
        struct error error;
        struct delta delta = {};
        assert_error(codec_encode(ELF, &(struct codec_input){{files[i % 2]}, 1}, files[1 - i % 2],
                                  &delta, &error),
                     ERROR_UNSUPPORTED, "libraries");
    }
    buffer_free(&library);
}

TEST(corrupt_deltas_are_decoded_within_bounds)
{
    struct buffer old = make_library(1, 0), new = make_library(1, 5);
    assert_handles_corruption(ELF, buffer_span(&old), buffer_span(&new), 1);
    buffer_free(&old);
    buffer_free(&new);
}

/* Published deltas depend on these exact predictions. A change needs a new region kind or codec. */
TEST(prediction_matches_the_published_format)
{
    static const uint32_t expected_crcs[REGION_KIND_COUNT] = {0x40548CB6, 0xC388FA92, 0x53EF1FCA,
                                                              0x1FFE7790, 0xC781CD77, 0x8E0E8E80,
                                                              0x99961885, 0xDB4E99B9, 0xD79136A8};
    uint64_t seed = 1;
    struct buffer old = make_library(1, 0);
    append_random(&old, 1 << 16, 256, &seed);
    uint32_t size = (uint32_t)old.size;
    for (enum region_kind kind = 0; kind < REGION_KIND_COUNT; kind++) {
        struct elf_model model = {{buffer_span(&old), 1U << 30, {{kind, 0, size, 0x1000}}, 1},
                                  {{kind, 8, 0, 0x5000}},
                                  {}};
        array_push(&model.moves, (struct move){0x2000, 48});
        array_push(&model.moves, (struct move){0x9000, 0x1230});
        struct buffer copy = {};
        buffer_append(&copy, old.data, old.size);
        for (size_t offset = 0; offset < size; offset += 3001)
            elf_delta_predict_copy(
                &model, (struct match){offset, offset + 40, min_size(3001, size - offset)},
                copy.data + offset);
        assert_false(span_equal(buffer_span(&copy), buffer_span(&old)));
        assert_int_equal(libdeflate_crc32(0, copy.data, size), expected_crcs[kind]);
        buffer_free(&copy);
        array_free(&model.moves);
    }
    buffer_free(&old);
}

RUN_TESTS(cmocka_unit_test(instruction_targets_match_the_disassembler),
          cmocka_unit_test(moved_targets_give_a_small_delta),
          cmocka_unit_test(unrelated_and_malformed_libraries_of_any_machine_round_trip),
          cmocka_unit_test(other_files_are_unsupported),
          cmocka_unit_test(corrupt_deltas_are_decoded_within_bounds),
          cmocka_unit_test(prediction_matches_the_published_format))
