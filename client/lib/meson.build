libpatchd_parts = static_library('patchd_parts', 'crash.c', 'monitor.c', 'run.c', 'session.c',
                                 'start.c', 'starts.c',
                                 dependencies: [ipc_dep, staging_dep, threads],
                                 override_options: small_app_options)
libpatchd_needs = [protobuf_c, zlib, threads]

# RELR shrinks the relocations of the protobuf descriptors by 13 KB. glibc loads it from 2.36 on, the
# release that defines DT_RELR. Android loads it only from 11 on.
has_relr = cc.get_define('__ANDROID__') == '' and cc.has_header_symbol('elf.h', 'DT_RELR')

libpatchd = shared_library('patchd',
  link_args: has_relr ? cc.get_supported_link_arguments('-Wl,-z,pack-relative-relocs') : [],
  link_whole: libpatchd_parts,
  dependencies: [ipc_dep, staging_dep, threads],
  version: meson.project_version(),
  install: true,
)

# One object in which only the public names are global, so that ours cannot clash with an app's.
libpatchd_object = custom_target(
  input: [libpatchd_parts, staging_library, ipc_library, base_library],
  output: 'patchd_all.o',
  command: [cc.cmd_array(), '-r', '-nostdlib', '-o', '@OUTPUT@',
            '-Wl,--whole-archive', '@INPUT0@', '-Wl,--no-whole-archive', '@INPUT@'],
)
libpatchd_static = static_library('patchd',
  custom_target(
    input: libpatchd_object,
    output: 'patchd.o',
    command: [find_program('objcopy'), '--localize-hidden', '@INPUT@', '@OUTPUT@'],
  ),
  install: true,
)
libpatchd_static_dep = declare_dependency(
  link_with: libpatchd_static,
  include_directories: '.',
  dependencies: libpatchd_needs,
)

install_headers('patchd.h')
install_man('libpatchd.3')
import('pkgconfig').generate(
  name: 'patchd',
  description: 'Lets an Android app load the hot fixes that patchd holds for it',
  libraries: ['-L${libdir}', '-lpatchd'],
  libraries_private: '-pthread',
  requires_private: ['libprotobuf-c', 'zlib'],
)
