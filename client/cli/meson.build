client_include = include_directories('..')

cli_sources = files(
  'arguments.c', 'describe.c', 'help.c', 'main.c', 'print.c', 'shell_quote.c',
  'commands/attach.c', 'commands/disable.c', 'commands/doctor.c', 'commands/enable.c',
  'commands/inspect.c', 'commands/keygen.c', 'commands/log.c', 'commands/pack.c', 'commands/push.c',
  'commands/retire.c', 'commands/revoke.c', 'commands/rollout.c', 'commands/signed_command.c',
  'commands/stable_ids.c', 'commands/status.c', 'commands/unblock.c',
  'device/adb.c', 'device/change.c', 'device/control.c', 'device/fleet.c', 'device/interrupt.c',
  'device/listing.c', 'device/patch_status.c', 'device/precondition.c', 'device/process.c',
  'device/progress.c', 'device/restart.c', 'device/selection.c', 'device/serials.c',
  'device/table.c', 'device/target.c', 'device/upload.c', 'device/wait.c',
  'signing/key_file.c', 'signing/output_file.c', 'signing/password.c', 'signing/secret_key.c',
  'signing/signer.c',
)
cli_deps = [base_dep, jansson, bundle_dep, ipc_dep, threads, pack_dep]

patchctl = executable('patchctl', cli_sources, include_directories: client_include,
                      implicit_include_directories: false, dependencies: cli_deps, install: true)

install_man('man/patchctl.1', 'man/patchd.8')
install_data('completion/patchctl.bash', rename: 'patchctl',
             install_dir: get_option('datadir') / 'bash-completion/completions')
install_data('completion/_patchctl', install_dir: get_option('datadir') / 'zsh/site-functions')
