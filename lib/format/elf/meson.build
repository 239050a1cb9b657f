elf_dep = declare_dependency(
  link_with: static_library('elf', 'reader.c', dependencies: base_dep, override_options: app_options),
  dependencies: base_dep,
)
