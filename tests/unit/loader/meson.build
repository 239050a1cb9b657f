jni_directory = '../../../client/android/jni'
test('libraries', executable('libraries_test', 'libraries_test.c', jni_directory / 'libraries.c',
  include_directories: [jni_directory, '../../../client/lib'], dependencies: [elf_dep, unit_dep],
  # Keeps dlopen, which the test never reaches, out of the static builds.
  link_args: '-Wl,--wrap=dlopen'))
