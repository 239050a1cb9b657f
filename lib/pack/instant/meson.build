pack_sources += files(
  'annotation_writer.c', 'callers.c', 'dex_builder.c', 'id_tables.c', 'instant.c', 'item_copy.c',
  'linker.c', 'mapping.c', 'name_map.c', 'program.c', 'program_load.c', 'references.c', 'rename.c',
  'rename_class.c', 'side_effects.c', 'symbol.c',
)
