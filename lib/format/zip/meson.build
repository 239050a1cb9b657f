zip_dep = declare_dependency(
  link_with: static_library('zip', 'zip.c', 'zip_writer.c', dependencies: [base_dep, deflate]),
  dependencies: [base_dep, deflate],
)
