lib_include = include_directories('..')

base_library = static_library('base', 'array.c', 'buffer.c', 'error.c', 'file.c',
                              'names.c', 'text.c', 'zip_end.c',
                              include_directories: lib_include, implicit_include_directories: false,
                              override_options: app_options)
base_dep = declare_dependency(link_with: base_library, include_directories: lib_include)
