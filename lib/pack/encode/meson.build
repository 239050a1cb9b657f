pack_sources += files(
  'base_matcher.c', 'delta_group.c', 'dex_part.c', 'encode.c', 'partition.c',
)
