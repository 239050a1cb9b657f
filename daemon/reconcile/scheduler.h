/* Decides when each package's plan runs. Plans run later, from daemon->run_due_plans. */
#pragma once

#include "reconcile/package_state.h"

constexpr int DEBOUNCE_MS = 30; /* lets a burst of file events, such as an install's, finish */
constexpr int RETRY_MS = 5000;

/* Has the loop call daemon->run_due_plans in its next iteration. */
void scheduler_wake(struct daemon *daemon);
/* Lowers package->due_time to `time`, without waking the scheduler. */
void scheduler_set_due_time(struct package_state *package, int64_t time);
/* Call when the package's snapshot may have changed: runs its plan within `delay_ms`. */
void scheduler_run_within(struct package_state *package, int delay_ms);
/* Clears the package's retry states and rate limit, and runs its plan now. */
void scheduler_reset_and_run(struct package_state *package);
/* Call when the data directory of `user` has changed: checks it after DEBOUNCE_MS. */
void scheduler_recheck_user(struct package_state *package, uint32_t user);
/* Call when a step has ended: runs the plan now. */
void scheduler_resume(struct package_state *package);
/* Returns a package whose plan is due, or nullptr with the next due time in `time`. */
struct package_state *scheduler_find_due(const struct daemon *daemon, int64_t *time);
/* Schedules the replacement of the database if a query has found it damaged. */
void scheduler_check_store(struct daemon *daemon);
