foreach name : ['resource_table', 'comparison']
  test(name, executable(name + '_test', name + '_test.c', dependencies: [apk_fixture_dep, pack_dep]))
endforeach

# For the end-to-end tests, which install Android's library.
android_include = '/usr/include/android'
android_lib = '/usr/lib/@0@-linux-gnu/android'.format(host_machine.cpu_family())
if (not meson.is_cross_build() and import('fs').is_file(android_lib / 'libandroidfw.so')
    and add_languages('cpp', required: false, native: false))
  android_deps = []
  foreach name : ['androidfw', 'utils', 'base', 'log', 'ziparchive']
    android_deps += meson.get_compiler('cpp').find_library(name, dirs: android_lib)
  endforeach
  executable('ask_android', 'ask_android.cpp', dependencies: android_deps,
             include_directories: include_directories(android_include, is_system: true),
             override_options: ['cpp_std=gnu++23', 'b_sanitize=none'], build_rpath: android_lib)
endif
