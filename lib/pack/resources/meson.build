pack_sources += files(
  'digest.c', 'equivalence.c', 'insert.c', 'names.c', 'table.c',
)
