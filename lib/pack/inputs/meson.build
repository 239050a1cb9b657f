pack_sources += files(
  'build.c', 'comparison.c', 'entry_names.c', 'fix.c', 'resource_mapping.c', 'store_additions.c',
)

obfuscation_map_sources = custom_target(
  input: 'obfuscation_map.proto',
  output: ['obfuscation_map.pb-c.c', 'obfuscation_map.pb-c.h'],
  command: [protoc_c, '--c_out=@OUTDIR@', '--proto_path=@CURRENT_SOURCE_DIR@', '@INPUT@'],
)
