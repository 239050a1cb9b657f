pack_sources = files('diagnostics.c', 'outputs.c', 'pack.c')
foreach part : ['resources', 'inputs', 'classes', 'checks', 'encode', 'instant', 'tinker']
  subdir(part)
endforeach

pack_deps = [codec_encode_dep, rebuild_dep]
pack_dep = declare_dependency(
  link_with: static_library('pack', pack_sources, obfuscation_map_sources, dependencies: pack_deps),
  dependencies: pack_deps,
)
