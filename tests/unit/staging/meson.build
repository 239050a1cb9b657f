foreach name : ['health', 'stage']
  test(name, executable(name + '_test', name + '_test.c', dependencies: [unit_dep, staging_dep]))
endforeach
