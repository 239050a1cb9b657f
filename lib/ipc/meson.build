ipc_library = static_library('ipc', 'connection.c', 'frame.c', 'message.c', proto_sources,
                             proto_headers, include_directories: proto_include,
                             dependencies: [base_dep, protobuf_c],
                             override_options: small_app_options)
ipc_dep = declare_dependency(
  link_with: ipc_library,
  sources: proto_headers,
  include_directories: proto_include,
  dependencies: [base_dep, protobuf_c],
)
