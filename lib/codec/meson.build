subdir('dex')
subdir('tinker')

codec_deps = [dex_dep, ipc_dep, dex_delta_deps, sodium, threads, zlib, zstd]
codec_dep = declare_dependency(
  link_with: static_library(
    'codec',
    'block.c', 'codec.c', 'hash.c', 'parallel.c', 'pool.c', 'streams.c', 'bytes/decode.c',
    'elf/decode.c', 'elf/references.c', 'elf/scan.c', 'resources/decode.c',
    dex_delta_sources, tinker_codec_sources,
    dependencies: codec_deps,
    implicit_include_directories: false,
  ),
  dependencies: codec_deps,
)

# A separate library, so that the daemon links no encoder.
codec_encode_deps = [codec_dep, dex_delta_encode_deps, divsufsort, elf_dep]
codec_encode_dep = declare_dependency(
  link_with: static_library(
    'codec_encode',
    'codec_encode.c', 'pool_encode.c', 'bytes/align.c', 'bytes/encode.c', 'bytes/suffix_array.c',
    'elf/encode.c', 'elf/moves.c', 'elf/regions.c', 'resources/encode.c',
    dex_delta_encode_sources,
    dependencies: codec_encode_deps,
    implicit_include_directories: false,
  ),
  dependencies: codec_encode_deps,
)
