synthetic_dex_dep = declare_dependency(
  link_with: static_library('synthetic_dex', 'synthetic_dex.c', 'synthetic_items.c',
                            dependencies: [unit_dep, dex_dep, zlib, dependency('libmd')]),
  include_directories: '.',
  dependencies: [unit_dep, dex_dep],
)
test('dex', executable('dex_test', 'dex_test.c', dependencies: synthetic_dex_dep))
