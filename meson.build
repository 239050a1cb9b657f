project('patchd', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>= 1.12',
  default_options: ['c_std=gnu23,gnu11', 'warning_level=2', 'buildtype=release', 'b_pie=true'],
)

cc = meson.get_compiler('c')

# An NDK's clang is older. It builds only the sources that have app_options, with -Dapp_only=true.
minimum_version = cc.get_id() == 'gcc' ? '16' : '22'
if not get_option('app_only') and cc.version().version_compare('<' + minimum_version)
  error('patchd needs GCC 16 or clang 22, or later; the C compiler is', cc.get_id(), cc.version())
endif

add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-DPATCHD_RELEASE="@0@"'.format(meson.project_version()),
  '-fvisibility=hidden',
  '-ffunction-sections',
  '-fdata-sections',
  '-fstack-protector-strong',
  # GCC reports the {0} with which protoc-c initializes a oneof whose first member is a struct.
  '-Wno-missing-braces',
  cc.get_supported_arguments(
    '-Wconversion',
    '-Wformat=2',
    '-Wimplicit-fallthrough',
    '-Wmissing-prototypes',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wvla',
  ),
  language: 'c',
)
add_project_link_arguments('-Wl,--gc-sections', '-Wl,-z,relro,-z,now', language: 'c')

protobuf_c = dependency('libprotobuf-c')
threads = dependency('threads')
zlib = dependency('zlib')

# For the sources that are linked into apps. An NDK or Soong compiles them too, so they are C11.
app_options = ['c_std=gnu11']
# The same, optimized for size: for code whose time goes into system calls.
small_app_options = app_options + (get_option('optimization') in ['2', '3'] ? ['optimization=s'] : [])

subdir('lib/base')
subdir('proto')
subdir('lib/ipc')
subdir('lib/format/elf')
subdir('lib/staging')
subdir('client/lib')
subdir('client/android')

# An NDK build of what goes into apps needs nothing more.
if get_option('app_only')
  subdir_done()
endif

deflate = dependency('libdeflate')
divsufsort = dependency('libdivsufsort')
jansson = dependency('jansson')
sodium = dependency('libsodium')
sqlite = dependency('sqlite3')
uv = dependency('libuv')
zstd = dependency('libzstd')

foreach part : ['format/zip', 'format/apk', 'format/bundle', 'format/dex', 'codec', 'rebuild', 'pack']
  subdir('lib' / part)
endforeach
subdir('daemon')
subdir('client/cli')
subdir('tests')
