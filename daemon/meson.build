daemon_needs = [bundle_dep, rebuild_dep, staging_dep, sqlite, threads, uv]

daemon_dep = declare_dependency(
  link_with: static_library('daemon',
    'server/listener.c', 'server/peer.c', 'server/server.c',
    'server/requests/app.c', 'server/requests/control.c', 'server/requests/dispatch.c',
    'server/requests/doctor.c', 'server/requests/push.c', 'server/requests/status.c',
    'reconcile/device_events.c', 'reconcile/event_log.c', 'reconcile/observed_state.c',
    'reconcile/package_state.c', 'reconcile/quota.c', 'reconcile/reconcile.c',
    'reconcile/scheduler.c', 'reconcile/snapshot_loader.c', 'reconcile/steps.c',
    'worker/job.c', 'worker/main.c', 'worker/privileges.c', 'worker/probe.c', 'worker/rebuild.c',
    'worker/stage.c',
    'store/bundles.c', 'store/cache.c', 'store/commands.c', 'store/database.c', 'store/events.c',
    'store/journal.c', 'store/open.c', 'store/packages.c', 'store/records.c', 'store/secret.c',
    'store/thread.c', 'store/wal.c',
    'plan/explain.c', 'plan/plan.c', 'plan/snapshot.c',
    'device/apk_index.c', 'device/packages.c', 'device/trust.c', 'device/users.c',
    'device/watcher.c',
    'common/line_reader.c', 'common/log.c', 'common/settings.c',
    dependencies: daemon_needs,
  ),
  include_directories: '.',
  dependencies: daemon_needs,
)

patchd = executable('patchd', 'main.c', dependencies: daemon_dep, install: true)
