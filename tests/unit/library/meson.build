test('library',
  executable('library_test', 'library_test.c', dependencies: [unit_dep, staging_dep, libpatchd_static_dep]),
)
test('monitor',
  executable('monitor_test', 'monitor_test.c', dependencies: [unit_dep, staging_dep, libpatchd_static_dep],
             link_args: ['-Wl,--wrap=clock_gettime,--wrap=poll']),
)
