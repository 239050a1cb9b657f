pack_sources += files(
  'code.c', 'libraries.c', 'linkage.c', 'loader.c', 'manifest.c', 'patched_app.c', 'previous.c',
  'references.c', 'resource_ids.c', 'resources.c',
)
