apk_dep = declare_dependency(
  link_with: static_library('apk', 'apk.c', 'distribution.c', 'res_format.c', 'xml.c',
                            dependencies: [zip_dep, sodium]),
  dependencies: [zip_dep, sodium],
)
