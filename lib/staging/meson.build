staging_sources = files('files.c', 'health.c', 'record.c', 'stage.c', 'tinker_loader.c',
                        'tinker_state.c', 'tree.c')
staging_library = static_library('staging', staging_sources, dependencies: [ipc_dep, zlib],
                                 override_options: small_app_options)
staging_dep = declare_dependency(link_with: staging_library, dependencies: [ipc_dep, zlib])
