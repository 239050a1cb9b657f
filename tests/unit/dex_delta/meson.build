test('dex_delta', executable('dex_delta_test', 'dex_delta_test.c',
                             dependencies: [synthetic_dex_dep, codec_encode_dep]), timeout: 120)
