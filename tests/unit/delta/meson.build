codec_fixture_dep = declare_dependency(
  link_with: static_library('codec_fixture', 'codec_fixture.c',
                            dependencies: [unit_dep, codec_encode_dep]),
  include_directories: '.',
  dependencies: [unit_dep, codec_encode_dep],
)

foreach name : ['bytes', 'pool', 'resources']
  test('delta_' + name,
       executable(name + '_test', name + '_test.c', dependencies: codec_fixture_dep), timeout: 120)
endforeach
