protoc_c = find_program('protoc-c', native: true)

proto_sources = []
proto_headers = []
foreach name : ['manifest', 'record', 'protocol', 'store', 'job', 'recipe', 'tinker', 'instant']
  generated = custom_target(
    input: name + '.proto',
    output: [name + '.pb-c.c', name + '.pb-c.h'],
    command: [protoc_c, '--c_out=@OUTDIR@', '--proto_path=@CURRENT_SOURCE_DIR@', '@INPUT@'],
  )
  proto_sources += generated[0]
  proto_headers += generated[1]
endforeach
proto_include = include_directories('.')
