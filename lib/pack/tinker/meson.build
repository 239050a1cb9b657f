pack_sources += files(
  'builder.c', 'meta_code.c', 'meta_resources.c', 'signer.c', 'verify.c', 'wrap.c',
)
