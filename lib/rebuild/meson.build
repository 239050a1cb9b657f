rebuild_sources = files(
  'base_index.c', 'early_sync.c', 'input.c', 'native.c', 'output_file.c', 'part_contents.c',
  'rebuild.c', 'recipe.c', 'sources.c', 'task_scheduler.c',
  'tinker/decoder.c', 'tinker/loader_data.c', 'tinker/rebuild.c',
)
rebuild_deps = [apk_dep, bundle_dep, codec_dep]
rebuild_dep = declare_dependency(
  link_with: static_library('rebuild', rebuild_sources, dependencies: rebuild_deps,
                            implicit_include_directories: false),
  dependencies: rebuild_deps,
)
