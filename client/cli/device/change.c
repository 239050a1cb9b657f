#include "cli/device/change.h"

#include <inttypes.h>

#include "base/names.h"
#include "base/text.h"
#include "cli/device/patch_status.h"
#include "cli/device/progress.h"
#include "cli/device/restart.h"
#include "cli/device/selection.h"
#include "cli/device/wait.h"

struct change_job {
    const struct change *change;
    bool should_restart;
    bool should_wait;
    Patchd__State target_state;
};

/* The package and patch that a change affected, derived from the reply. */
struct change_result {
    char package[PACKAGE_NAME_SIZE]; /* empty for a retired key */
    uint64_t number;                 /* 0 for all of the package's patches */
    bool needs_app_start;            /* the patch takes effect only at the next app start */
    bool affects_app;                /* a restart could change the code that the app runs */
};

static bool parse_target_state(const char *name, Patchd__State *target_state)
{
    for (*target_state = PATCHD__STATE__STATE_STORED;
         *target_state <= PATCHD__STATE__STATE_CONFIRMED; ++*target_state)
        if (text_equal(name, state_get_name(*target_state)))
            return true;
    return false;
}

/* For a change to a whole package, inactive patches are omitted to keep the output short. */
static bool should_report(const Patchd__PatchStatus *row, const struct change_result *result)
{
    if (result->number)
        return row->number == result->number;
    return row->state != PATCHD__STATE__STATE_SUPERSEDED &&
           row->state != PATCHD__STATE__STATE_REVOKED &&
           row->state != PATCHD__STATE__STATE_DISABLED;
}

/* Returns whether a patch in `state` contradicts what the command requested. */
static bool is_failure_state(const struct change_job *job, Patchd__State state)
{
    const Patchd__Manifest *manifest = job->change->manifest;
    /* A revoke and a halted rollout do not ask for the patch to run. */
    if (manifest && manifest->body_case != PATCHD__MANIFEST__BODY_PATCH &&
        (manifest->body_case != PATCHD__MANIFEST__BODY_ROLLOUT || !manifest->rollout->percent))
        return false;
    /* With --wait, one user who reaches the state is enough. */
    return state == PATCHD__STATE__STATE_FAILED || state == PATCHD__STATE__STATE_REVOKED ||
           state == PATCHD__STATE__STATE_DISABLED ||
           (state == PATCHD__STATE__STATE_BLOCKED && !job->should_wait);
}

static bool fail_with_row(const Patchd__PatchStatus *row, struct error *error)
{
    char user[USER_SUFFIX_SIZE];
    return FAIL(error, ERROR_REFUSED, "patch %" PRIu64 " of %s %s%s%s: %s", row->number,
                row->package, row->state == PATCHD__STATE__STATE_FAILED ? "" : "is ",
                state_get_name(row->state), patch_status_format_user(row, user), row->reason);
}

/* Fails if the reply shows that a signed command or a control does not have its effect. The first
 * release of the daemon has no fields for that, and says so only in `summary` and `reason`. */
static bool check_effect(const struct change *change, const Patchd__Reply *reply,
                         struct error *error)
{
    const Patchd__Pushed *pushed =
        reply->body_case == PATCHD__REPLY__BODY_PUSHED ? reply->pushed : nullptr;
    const char *failure = pushed ? pushed->failure : reply->status->failure;
    if (*failure)
        return FAIL(error, ERROR_REFUSED, "%s", failure);
    Patchd__Manifest__BodyCase kind =
        change->manifest ? change->manifest->body_case : PATCHD__MANIFEST__BODY__NOT_SET;
    if (pushed && kind == PATCHD__MANIFEST__BODY_ROLLOUT && !pushed->is_rollout_in_effect &&
        !strstr(pushed->summary, "now has a rollout"))
        return FAIL(error, ERROR_REFUSED, "%s; to change it, give a higher --sequence",
                    pushed->summary);
    struct patch_rows patches = patch_status_get_rows(reply);
    for (size_t i = 0; i < patches.count; i++) {
        const Patchd__PatchStatus *row = patches.rows[i];
        bool is_withdrawn =
            !pushed || (kind == PATCHD__MANIFEST__BODY_REVOKE && row->number == pushed->number);
        if ((change->requires_enabled && row->state == PATCHD__STATE__STATE_DISABLED) ||
            (is_withdrawn && strstr(row->reason, "could not be withdrawn")))
            return fail_with_row(row, error);
    }
    return true;
}

static bool report_result(struct device_session *session, const struct change_job *job,
                          struct change_result *result, struct error *error)
{
    struct patch_rows patches = patch_status_get_rows(session->reply);
    result->affects_app = !result->number && patches.count;
    bool ok = true;
    for (size_t i = 0; i < patches.count; i++) {
        const Patchd__PatchStatus *row = patches.rows[i];
        if (!should_report(row, result))
            continue;
        if (result->number && is_failure_state(job, row->state)) {
            ok = fail_with_row(row, error);
            continue;
        }
        progress_report_patch(session, row);
        result->needs_app_start |= !row->instant && (row->state == PATCHD__STATE__STATE_READY ||
                                                     row->state == PATCHD__STATE__STATE_STAGED);
        result->affects_app |= row->state == PATCHD__STATE__STATE_REVOKED ||
                               state_has_reached(row->state, PATCHD__STATE__STATE_READY);
    }
    return ok;
}

static bool restart_and_wait(struct device_session *session, const struct change_job *job,
                             const struct change_result *result, struct error *error)
{
    if (job->should_restart && (!result->affects_app || !*result->package))
        progress_report(session, "no app was restarted");
    else if (job->should_restart && !restart_app(session, result->package, error))
        return FAIL_IN(error, "the change is made, but %s was not restarted", result->package);
    if (job->should_wait && !result->number)
        return FAIL(error, ERROR_REFUSED, "the signed command names no patch to wait for");
    if (job->should_wait)
        return wait_for_state(session, result->package, result->number, job->target_state, error);
    if (result->needs_app_start && !job->should_restart && progress_is_immediate(session))
        progress_report(session,
                        "next: restart %s, or let it start by itself; 'patchctl status' shows "
                        "when the patch has loaded",
                        result->package);
    return true;
}

static bool apply_change(struct device_session *session, const void *context, struct error *error)
{
    const struct change_job *job = context;
    session->reply = job->change->send(session, job->change->context, error);
    if (!session->reply || !check_effect(job->change, session->reply, error))
        return false;
    struct change_result result = {};
    const char *package = job->change->package;
    if (session->reply->body_case == PATCHD__REPLY__BODY_PUSHED) {
        package = session->reply->pushed->package;
        result.number = session->reply->pushed->number;
        progress_report(session, "%s", session->reply->pushed->summary);
    } else {
        progress_report(session, "%s %s", package, job->change->success_message);
    }
    if (*package && !name_is_package(package))
        return FAIL(error, ERROR_MALFORMED, "the device says that '%s' is a package", package);
    text_format(result.package, sizeof result.package, "%s", package);
    return report_result(session, job, &result, error) &&
           restart_and_wait(session, job, &result, error);
}

enum exit_status change_check_flags(const struct arguments *arguments)
{
    const char *state = flag_get_text(arguments, "wait");
    Patchd__State target_state;
    if (state && !parse_target_state(state, &target_state))
        return fail_usage(
            arguments, "--wait takes stored, ready, staged, loaded or confirmed, not '%s'", state);
    if (flag_is_set(arguments, "restart") && flag_is_set(arguments, "tcp"))
        return fail_usage(arguments, "--restart needs the device's shell: use -s, not --tcp");
    return selection_check_flags(arguments);
}

enum exit_status change_run(const struct arguments *arguments, const struct change *change)
{
    if (change_check_flags(arguments) != EXIT_DONE)
        return EXIT_USAGE;
    const char *state = flag_get_text(arguments, "wait");
    struct change_job job = {.change = change, .should_restart = flag_is_set(arguments, "restart")};
    job.should_wait = state && parse_target_state(state, &job.target_state);
    const struct device_operation operation = {apply_change, progress_print_row, &job};
    struct fleet fleet;
    enum exit_status status = fleet_run(arguments, &operation, &fleet);
    if (fleet.json)
        listing_print(&patch_listing, &fleet);
    fleet_finish(&fleet);
    return status;
}
