test('elf', executable('elf_test', 'elf_test.c', dependencies: [unit_dep, elf_dep]))
