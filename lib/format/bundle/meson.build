bundle_dep = declare_dependency(
  link_with: static_library('bundle', 'bundle.c', 'key.c', 'manifest.c',
                            dependencies: [ipc_dep, sodium]),
  dependencies: [ipc_dep, sodium],
)
