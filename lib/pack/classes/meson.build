pack_sources += files(
  'classes.c', 'compare.c', 'hierarchy.c',
)
