#include "reconcile/scheduler.h"

constexpr int MAX_BACKGROUND_JOBS = 2;
constexpr int MAX_JOBS = 6;

void scheduler_wake(struct daemon *daemon)
{
    if (!uv_is_closing((uv_handle_t *)&daemon->plan_idle))
        uv_idle_start(&daemon->plan_idle, daemon->run_due_plans);
}

void scheduler_set_due_time(struct package_state *package, int64_t time)
{
    if (time < package->due_time)
        package->due_time = time;
}

void scheduler_run_within(struct package_state *package, int delay_ms)
{
    package->is_settled = false;
    scheduler_set_due_time(package, deadline_create(delay_ms));
    scheduler_wake(package->daemon);
}

void scheduler_reset_and_run(struct package_state *package)
{
    retry_clear_all(package);
    package->job_limiter = (struct rate_limiter){};
    scheduler_run_within(package, 0);
}

void scheduler_recheck_user(struct package_state *package, uint32_t user)
{
    if (!package->changed_users.count)
        package->recheck_time = deadline_create(DEBOUNCE_MS);
    users_add(&package->changed_users, user);
    scheduler_set_due_time(package, package->recheck_time);
    scheduler_wake(package->daemon);
}

void scheduler_resume(struct package_state *package)
{
    package->due_time = 0;
    scheduler_wake(package->daemon);
}

static bool is_urgent(const struct package_state *package)
{
    return package_has_waiter(package, WAIT_PROBED) || package_has_waiter(package, WAIT_SETTLED);
}

struct package_state *scheduler_find_due(const struct daemon *daemon, int64_t *time)
{
    int64_t now = monotonic_clock_get_ms();
    struct package_state *first = nullptr;
    *time = NO_DEADLINE;
    for (auto package = daemon->package_states; package; package = package->next) {
        bool urgent = is_urgent(package);
        if (package->running || daemon->job_count >= (urgent ? MAX_JOBS : MAX_BACKGROUND_JOBS))
            continue;
        if (urgent && package->due_time <= now)
            return package;
        if (package->due_time < *time) {
            *time = package->due_time;
            first = package;
        }
    }
    return *time <= now ? first : nullptr;
}

void scheduler_check_store(struct daemon *daemon)
{
    if (store_is_damaged(daemon->store))
        scheduler_wake(daemon);
}
