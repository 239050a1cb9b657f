test('proto', executable('proto_test', 'proto_test.c', dependencies: [unit_dep, ipc_dep]))
