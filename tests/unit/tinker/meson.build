test('tinker', executable('tinker_test', 'tinker_test.c', dependencies: [unit_dep, rebuild_dep]))
