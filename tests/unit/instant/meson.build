jni_directory = '../../../client/android/jni'
test('redirect', executable('redirect_test',
  'redirect_test.c', jni_directory / 'redirect.c', jni_directory / 'thunks.c',
  include_directories: jni_directory, dependencies: [unit_dep, threads]))
