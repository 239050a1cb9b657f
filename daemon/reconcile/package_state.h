/* The in-memory state of a tracked package: one that has patches or waiters. None of it needs to
 * persist, since a new daemon probes and checks every package. */
#pragma once

#include "reconcile/daemon.h"

enum wait_condition {
    WAIT_NOTHING, /* only keeps the package tracked */
    WAIT_PROBED,  /* until its installed build is known */
    WAIT_SETTLED, /* until the plan has no action that can run now */
    WAIT_CHANGES, /* woken after every run of the plan */
};

struct waiter {
    struct waiter *next;
    struct package_state *package; /* nullptr unless attached */
    enum wait_condition condition; /* becomes WAIT_NOTHING when it is woken, unless WAIT_CHANGES */
    bool ready;
    void (*wake)(void *context);
    void *context;
};

enum step { STEP_PROBE, STEP_REBUILD, STEP_STAGE, STEP_DISCARD };

/* A failed step and its exponential backoff. */
struct retry_state {
    struct retry_state *next;
    enum step step;
    uint64_t subject; /* the patch number, or the user for STEP_STAGE */
    unsigned attempt_count;
    int64_t retry_time;
    struct error error;
};

struct package_state {
    struct package_state *next;
    struct daemon *daemon;
    int64_t due_time; /* when the plan runs next, in monotonic ms */
    bool is_settled;
    struct running_step *running; /* steps.c; at most one at a time */
    struct rate_limiter job_limiter;
    struct waiter *waiters;
    struct retry_state *retry_states;

    bool apks_may_differ;
    bool is_probed;
    uint64_t signature; /* of its APKs when they were probed */

    struct users checked;       /* directories checked since their last change */
    struct users verified;      /* file contents verified since the daemon started */
    struct users changed_users; /* directories to check at recheck_time */
    int64_t recheck_time;
    unsigned poll_count; /* since a polled directory last changed */
    uint64_t polled_signature;
    unsigned report_count; /* detects that a stage worker's result predates a report */
    char name[];
};

struct package_state *package_find(const struct daemon *daemon, const char *name);
/* Returns nullptr if out of memory. */
[[nodiscard]] struct package_state *package_find_or_add(struct daemon *daemon, const char *name,
                                                        struct error *error);
void package_free(struct package_state *package);

void waiter_attach(struct waiter *waiter, struct package_state *package,
                   enum wait_condition condition);
void waiter_detach(struct waiter *waiter);
bool package_has_waiter(const struct package_state *package, enum wait_condition condition);
/* Wakes the waiters whose condition is at most `condition`, and those with WAIT_CHANGES. */
void package_wake_waiters(struct package_state *package, enum wait_condition condition);

/* Records a step's result; `error` is nullptr on success. Returns whether the error is new. */
bool retry_record_result(struct package_state *package, enum step step, uint64_t subject,
                         const struct error *error);
/* Returns the step's error message while its retry is not yet due, or nullptr. */
const char *retry_get_message(const struct package_state *package, enum step step,
                              uint64_t subject);
/* Makes the retry due now; call when the cause of the failure may have cleared. */
void retry_schedule_now(struct package_state *package, enum step step, uint64_t subject);
int64_t retry_get_next_time(const struct package_state *package, int64_t after);
void retry_clear_all(struct package_state *package);
