cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

unit_dep = declare_dependency(include_directories: 'unit', dependencies: [base_dep, cmocka])

foreach module : [
  'base', 'proto', 'bundle', 'staging', 'daemon', 'apk', 'dex', 'elf', 'delta', 'dex_delta',
  'elf_delta', 'rebuild', 'tinker', 'pack', 'instant', 'loader', 'library',
]
  subdir('unit' / module)
endforeach

# The programs that the other suites run.
foreach suite : ['e2e', 'faults', 'bench', 'vm', 'arm', 'fuzz']
  subdir(suite)
endforeach
