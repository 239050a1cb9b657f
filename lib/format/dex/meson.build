dex_sources = files('dex.c', 'instruction.c', 'item.c', 'walk.c', 'writer.c')
dex_needs = [base_dep, deflate, dependency('libmd')]
dex_dep = declare_dependency(
  link_with: static_library('dex', dex_sources, dependencies: dex_needs,
                            implicit_include_directories: false),
  dependencies: dex_needs,
)
