test('elf_delta',
     executable('elf_delta_test', 'elf_delta_test.c', 'library.c', dependencies: codec_fixture_dep),
     timeout: 120)
