#include "reconcile/reconcile.h"

#include <malloc.h>

#include "common/log.h"
#include "reconcile/device_events.h"
#include "reconcile/quota.h"
#include "reconcile/snapshot_loader.h"
#include "reconcile/steps.h"
#include "store/cache.h"

constexpr int PLANS_PER_ITERATION = 4; /* then the loop serves its sockets again */
/* Rate limit per package, against an app that keeps undoing the staging. */
constexpr int JOB_BURST = 120;
constexpr int JOB_INTERVAL_MS = 5000;
/* Unlocking a user raises no inotify event, and evictable storage is not watched. */
constexpr int FIRST_POLL_MS = 500;
constexpr int MAX_POLL_DOUBLINGS = 6;

static void apply_user_changes(struct package_state *package)
{
    if (!package->changed_users.count)
        return;
    /* Staging causes inotify events itself, and a push must not wait for the resulting check. */
    if (!package->is_settled || deadline_get_remaining(package->recheck_time)) {
        scheduler_set_due_time(package, package->recheck_time);
        return;
    }
    for (size_t i = 0; i < package->changed_users.count; i++) {
        users_remove(&package->checked, package->changed_users.ids[i]);
        retry_schedule_now(package, STEP_STAGE, package->changed_users.ids[i]);
    }
    package->changed_users.count = 0;
}

/* Deletes the stored state of an uninstalled package and of removed users. */
static bool delete_stale_state(struct daemon *daemon, const struct package_snapshot *snapshot,
                               bool *changed, struct error *error)
{
    bool uninstalled = !snapshot->listed && daemon->device.packages.entries.count;
    *changed = uninstalled && snapshot->install;
    bool ok = !*changed || store_set_install(daemon->store, snapshot->package, nullptr, error);
    FOR_EACH (user, &snapshot->users) {
        bool removed =
            daemon->device.users_known && !users_contain(&daemon->device.users, user->id);
        if (ok && user->state && (uninstalled || removed)) {
            *changed = true;
            ok = store_set_user(daemon->store, snapshot->package, user->id, nullptr, error);
        }
    }
    return ok;
}

static bool needs_probe(struct package_state *package, const struct package_snapshot *snapshot)
{
    if (!snapshot->listed ||
        (!snapshot_has_patches(snapshot) && !package_has_waiter(package, WAIT_PROBED)))
        return false;
    if (package->apks_may_differ &&
        apk_index_get_signature(&package->daemon->device.apk_index, snapshot->listed,
                                snapshot->install) != package->signature) {
        package->is_probed = false;
        retry_schedule_now(package, STEP_PROBE, 0);
    }
    package->apks_may_differ = false;
    return (!package->is_probed || !snapshot->install) &&
           !retry_get_message(package, STEP_PROBE, 0);
}

/* Schedules a check of the polled users if any has changed. Returns whether any is polled. */
static bool poll_lockable_users(struct package_state *package,
                                const struct package_snapshot *snapshot)
{
    bool may_have_staged = snapshot->direct && snapshot->patches.count;
    struct users lockable = {};
    uint64_t signature = 0;
    FOR_EACH (user, &snapshot->users) {
        enum storage storage = plan_select_storage(snapshot, user);
        if (may_have_staged && user->presence == APP_PRESENT &&
            polling_is_required(snapshot->listed, user->id, storage)) {
            users_add(&lockable, user->id);
            signature += polling_get_signature(snapshot->listed, user->id, storage);
        }
    }
    for (size_t i = 0; signature != package->polled_signature && i < lockable.count; i++) {
        scheduler_recheck_user(package, lockable.ids[i]);
        package->poll_count = 0;
    }
    package->polled_signature = signature;
    return lockable.count;
}

static void schedule_polling(struct package_state *package, const struct package_snapshot *snapshot)
{
    bool needs_polling = poll_lockable_users(package, snapshot);
    FOR_EACH (user, &snapshot->users) {
        needs_polling |= user->presence == APP_LOCKED;
        if (user->presence != APP_PRESENT)
            users_remove(&package->checked, user->id);
    }
    if (!needs_polling)
        package->poll_count = 0;
    else if (snapshot_has_patches(snapshot))
        scheduler_set_due_time(
            package,
            deadline_create(FIRST_POLL_MS << min_size(package->poll_count++, MAX_POLL_DOUBLINGS)));
}

/* Starts the next step, if any. Returns the wait_condition that now holds. */
static enum wait_condition start_next_step(struct package_state *package,
                                           const struct package_snapshot *snapshot)
{
    bool probe = needs_probe(package, snapshot);
    struct action action = plan_select_action(snapshot);
    if (action.kind == ACTION_DISCARD &&
        retry_get_message(package, STEP_DISCARD, action.patch ? action.patch->number : 0))
        action.kind = ACTION_NONE;
    if (!probe && action.kind == ACTION_NONE) {
        quota_drop_unneeded(package->daemon, snapshot);
        schedule_polling(package, snapshot);
        return WAIT_SETTLED;
    }
    /* Wake the waiters first: spawning a worker is slow, and no reply depends on a discard. */
    if (!probe && action.kind == ACTION_DISCARD && !package->is_settled) {
        scheduler_set_due_time(package, 0);
        return WAIT_SETTLED;
    }
    int64_t next_token_time =
        rate_limiter_take_token(&package->job_limiter, JOB_BURST, JOB_INTERVAL_MS);
    if (next_token_time) {
        scheduler_set_due_time(package, next_token_time);
        return WAIT_SETTLED;
    }
    if (probe) {
        step_start_probe(package, snapshot);
        return WAIT_NOTHING;
    }
    step_start_action(package, snapshot, action);
    return action.kind == ACTION_DISCARD ? WAIT_SETTLED : WAIT_PROBED;
}

static void run_plan(struct package_state *package)
{
    struct daemon *daemon = package->daemon;
    package->due_time = retry_get_next_time(package, monotonic_clock_get_ms());
    apply_user_changes(package);
    struct error error;
    struct package_snapshot snapshot;
    bool changed = false;
    enum wait_condition reached = WAIT_NOTHING;
    if (!snapshot_load(daemon, package->name, &snapshot, &error) ||
        !delete_stale_state(daemon, &snapshot, &changed, &error)) {
        log_warning("%s: %s", package->name, error.message);
        scheduler_set_due_time(package, deadline_create(RETRY_MS));
        reached = WAIT_SETTLED;
    } else if (changed) {
        package->due_time = 0;
    } else {
        reached = start_next_step(package, &snapshot);
    }
    bool is_idle =
        !snapshot_has_patches(&snapshot) && package->due_time == NO_DEADLINE && !package->running;
    snapshot_free(&snapshot);
    package->is_settled = reached == WAIT_SETTLED;
    package_wake_waiters(package, reached);
    if (is_idle && package->is_settled && !package->waiters) {
        watcher_remove_owner(&daemon->watcher, package);
        package_free(package);
    }
}

static bool track_stored_packages(struct daemon *daemon, struct error *error)
{
    AUTO_FREE package_name_array names = {};
    bool ok = store_list_packages(daemon->store, &names, error);
    FOR_EACH (name, &names)
        ok = ok && package_find_or_add(daemon, name->text, error);
    cache_create();
    scheduler_wake(daemon);
    return ok;
}

static void replace_store(struct daemon *daemon)
{
    for (auto package = daemon->package_states; package; package = package->next) {
        step_cancel(package);
        package->checked.count = 0;
        scheduler_reset_and_run(package);
    }
    if (!store_replace(daemon->store, STORE_DIRECTORY, &daemon->fatal_error) ||
        !track_stored_packages(daemon, &daemon->fatal_error))
        uv_stop(&daemon->loop);
    else
        daemon->fatal_error.code = ERROR_NONE;
    watcher_discover_packages(&daemon->watcher);
}

static void on_timer(uv_timer_t *timer)
{
    scheduler_wake(timer->data);
}

static void run_due_plans(uv_idle_t *idle)
{
    struct daemon *daemon = idle->data;
    if (store_is_damaged(daemon->store)) {
        replace_store(daemon);
        return;
    }
    int64_t time;
    for (int i = 0; i < PLANS_PER_ITERATION; i++) {
        struct package_state *package = scheduler_find_due(daemon, &time);
        if (!package)
            break;
        run_plan(package);
    }
    if (scheduler_find_due(daemon, &time) || store_is_damaged(daemon->store))
        return;
    uv_idle_stop(idle);
    uv_timer_stop(&daemon->plan_timer);
    if (time != NO_DEADLINE)
        uv_timer_start(&daemon->plan_timer, on_timer, (uint64_t)deadline_get_remaining(time) + 1,
                       0);
    else if (!daemon->job_count)
        malloc_trim(0);
}

bool reconcile_start(struct daemon *daemon, struct error *error)
{
    uv_idle_init(&daemon->loop, &daemon->plan_idle);
    uv_timer_init(&daemon->loop, &daemon->plan_timer);
    daemon->plan_idle.data = daemon->plan_timer.data = daemon;
    daemon->run_due_plans = run_due_plans;
    daemon->job_runner.loop = &daemon->loop;
    return track_stored_packages(daemon, error) && device_events_start(daemon, error);
}

void reconcile_stop(struct daemon *daemon)
{
    uv_close((uv_handle_t *)&daemon->plan_idle, nullptr);
    uv_close((uv_handle_t *)&daemon->plan_timer, nullptr);
    for (auto package = daemon->package_states; package; package = package->next)
        step_cancel(package);
    job_stop_spare(&daemon->job_runner);
    watcher_stop(&daemon->watcher);
}

void reconcile_free(struct daemon *daemon)
{
    while (daemon->package_states)
        package_free(daemon->package_states);
    array_free(&daemon->log_rate_limiters);
}
