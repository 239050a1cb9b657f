tinker_codec_sources = files(
  'bsdiff.c', 'class_order.c', 'dxdiff.c', 'instructions.c', 'items.c', 'merge.c', 'relocations.c',
)
