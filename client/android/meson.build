# The NDK has jni.h among its system headers; a host needs a JDK.
if host_machine.system() == 'android'
  jni = declare_dependency()
elif add_languages('java', required: get_option('jni'), native: false)
  jni = dependency('jni', required: get_option('jni'), include_type: 'system')
else
  subdir_done()
endif

if jni.found()
  shared_library('patchd_jni',
    'jni/instant.c', 'jni/libraries.c', 'jni/native.c', 'jni/redirect.c', 'jni/replace.c',
    'jni/thunks.c',
    override_options: small_app_options,
    dependencies: [elf_dep, ipc_dep, libpatchd_static_dep, dependency('dl'), jni],
    link_args: [
      '-Wl,--version-script=' + meson.current_source_dir() / 'jni/exports.map',
      '-Wl,-z,max-page-size=16384',
    ],
    link_depends: 'jni/exports.map',
  )
endif
