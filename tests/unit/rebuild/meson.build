test('rebuild',
     executable('rebuild_test', 'rebuild_test.c', 'rebuild_fixture.c',
                dependencies: [codec_fixture_dep, pack_dep]),
     timeout: 120)
test('dex_part',
     executable('dex_part_test', 'dex_part_test.c', dependencies: [synthetic_dex_dep, pack_dep]),
     timeout: 120)
