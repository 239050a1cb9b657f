#include "reconcile/package_state.h"

#include <stdlib.h>

#include "base/text.h"

constexpr int FIRST_RETRY_MS = 200;
constexpr int MAX_DOUBLINGS = 11;
constexpr int RETRIES_FOR_MISSING = 5;
/* A lower cap: staging is cheap, and an obstacle such as a lock clears without an event. */
constexpr int MAX_STAGE_DOUBLINGS = 7;

struct package_state *package_find(const struct daemon *daemon, const char *name)
{
    struct package_state *package = daemon->package_states;
    while (package && !text_equal(package->name, name))
        package = package->next;
    return package;
}

struct package_state *package_find_or_add(struct daemon *daemon, const char *name,
                                          struct error *error)
{
    struct package_state *package = package_find(daemon, name);
    if (package)
        return package;
    package = calloc(1, sizeof *package + strlen(name) + 1);
    if (!package) {
        error_set_errno(error, "cannot track %s", name);
        return nullptr;
    }
    memcpy(package->name, name, strlen(name) + 1);
    package->daemon = daemon;
    package->apks_may_differ = true;
    package->next = daemon->package_states;
    daemon->package_states = package;
    return package;
}

void package_free(struct package_state *package)
{
    struct package_state **link = &package->daemon->package_states;
    while (*link != package)
        link = &(*link)->next;
    *link = package->next;
    retry_clear_all(package);
    free(package);
}

void waiter_attach(struct waiter *waiter, struct package_state *package,
                   enum wait_condition condition)
{
    waiter_detach(waiter);
    waiter->package = package;
    waiter->condition = condition;
    waiter->ready = false;
    waiter->next = package->waiters;
    package->waiters = waiter;
}

void waiter_detach(struct waiter *waiter)
{
    if (!waiter->package)
        return;
    struct waiter **link = &waiter->package->waiters;
    while (*link != waiter)
        link = &(*link)->next;
    *link = waiter->next;
    waiter->package = nullptr;
}

bool package_has_waiter(const struct package_state *package, enum wait_condition condition)
{
    for (const struct waiter *waiter = package->waiters; waiter; waiter = waiter->next)
        if (waiter->condition == condition)
            return true;
    return false;
}

void package_wake_waiters(struct package_state *package, enum wait_condition condition)
{
    for (struct waiter *waiter = package->waiters; waiter; waiter = waiter->next)
        waiter->ready = waiter->condition == WAIT_CHANGES ||
                        (waiter->condition != WAIT_NOTHING && waiter->condition <= condition);
    /* Restart after each callback, which may detach or attach waiters. */
    for (struct waiter *waiter = package->waiters; waiter;) {
        if (!waiter->ready) {
            waiter = waiter->next;
            continue;
        }
        waiter->ready = false;
        if (waiter->condition != WAIT_CHANGES)
            waiter->condition = WAIT_NOTHING;
        waiter->wake(waiter->context);
        waiter = package->waiters;
    }
}

static struct retry_state **find_retry_state(const struct package_state *package, enum step step,
                                             uint64_t subject)
{
    struct retry_state **link = (struct retry_state **)&package->retry_states;
    while (*link && ((*link)->step != step || (*link)->subject != subject))
        link = &(*link)->next;
    return link;
}

static bool is_retryable(const struct retry_state *retry_state)
{
    enum error_code code = retry_state->error.code;
    /* These clear quickly (an install in progress, an invalidated cache entry) or never. */
    if (code == ERROR_NOT_FOUND || (code == ERROR_MALFORMED && retry_state->step != STEP_REBUILD))
        return retry_state->attempt_count <= RETRIES_FOR_MISSING;
    return error_may_pass(&retry_state->error);
}

bool retry_record_result(struct package_state *package, enum step step, uint64_t subject,
                         const struct error *error)
{
    struct retry_state **link = find_retry_state(package, step, subject);
    struct retry_state *retry_state = *link;
    if (!error) {
        *link = retry_state ? retry_state->next : nullptr;
        free(retry_state);
        return false;
    }
    if (!retry_state && !(retry_state = *link = calloc(1, sizeof *retry_state)))
        return true;
    bool is_new_error = !text_equal(retry_state->error.message, error->message);
    retry_state->step = step;
    retry_state->subject = subject;
    retry_state->error = *error;
    size_t max_doublings = step == STEP_STAGE ? MAX_STAGE_DOUBLINGS : MAX_DOUBLINGS;
    int64_t delay = (int64_t)FIRST_RETRY_MS
                    << min_size(retry_state->attempt_count++, max_doublings);
    retry_state->retry_time = is_retryable(retry_state) ? deadline_create(delay) : NO_DEADLINE;
    return is_new_error;
}

const char *retry_get_message(const struct package_state *package, enum step step, uint64_t subject)
{
    const struct retry_state *retry_state =
        package ? *find_retry_state(package, step, subject) : nullptr;
    return retry_state && deadline_get_remaining(retry_state->retry_time)
               ? retry_state->error.message
               : nullptr;
}

void retry_schedule_now(struct package_state *package, enum step step, uint64_t subject)
{
    struct retry_state *retry_state = *find_retry_state(package, step, subject);
    if (retry_state)
        retry_state->retry_time = 0;
}

int64_t retry_get_next_time(const struct package_state *package, int64_t after)
{
    int64_t next = NO_DEADLINE;
    for (auto retry_state = package->retry_states; retry_state; retry_state = retry_state->next)
        if (retry_state->retry_time > after && retry_state->retry_time < next)
            next = retry_state->retry_time;
    return next;
}

void retry_clear_all(struct package_state *package)
{
    while (package->retry_states)
        retry_record_result(package, package->retry_states->step, package->retry_states->subject,
                            nullptr);
}
