# These targets are not built by default, and need clang: see `run`.

harness_dep = declare_dependency(
  link_whole: static_library('harness', 'harness.c', 'mutate.c', dependencies: apk_dep,
                             build_by_default: false),
  link_args: '-fsanitize=fuzzer',
  include_directories: '.',
  dependencies: apk_dep,
)

patchctl_parts_dep = declare_dependency(
  link_with: static_library('patchctl_parts', build_by_default: false,
                            objects: patchctl.extract_all_objects(recursive: false)),
  include_directories: client_include,
  dependencies: cli_deps,
)

rebuild_harness_dep = declare_dependency(
  sources: ['link_stubs.c', 'rebuild_harness.c'],
  link_args: '-Wl,--wrap=block_allocate,--wrap=content_hash_compute,--wrap=MD5Data',
  dependencies: pack_dep,
)

programs = [patchctl]
foreach name, target_deps : {
  'zip': [],
  'resources': [pack_dep],
  'dex': [pack_dep],
  'instant': [pack_dep],
  'messages': [patchctl_parts_dep, staging_dep],
  'text': [patchctl_parts_dep, daemon_dep],
  'state': [declare_dependency(link_with: libpatchd_parts), staging_dep],
  'delta': [codec_encode_dep],
  'dex_delta': [codec_encode_dep],
  'rebuild': [rebuild_harness_dep],
  'tinker_diff': [rebuild_dep],
  'tinker_patch': [rebuild_harness_dep],
}
  source = name == 'dex_delta' ? 'delta' : name
  programs += executable(name, 'targets' / source + '.c', dependencies: [harness_dep, target_deps],
                         build_by_default: false)
endforeach

programs += executable('seed_tool', 'seed_tool.c', '../unit/elf_delta/library.c',
                       dependencies: [synthetic_dex_dep, codec_fixture_dep], build_by_default: false)
alias_target('fuzzers', programs)
