foreach name : ['event_log', 'packages', 'plan']
  test(name, executable(name + '_test', name + '_test.c', dependencies: [unit_dep, daemon_dep]))
endforeach
