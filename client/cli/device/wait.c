#include "cli/device/wait.h"

#include <inttypes.h>

#include "base/deadline.h"
#include "cli/device/patch_status.h"
#include "cli/device/progress.h"
#include "cli/print.h"

constexpr int WAIT_TIMEOUT_MS = 600 * 1000;

/* Returns the row of patch `number` that is closest to confirmed. If none is between stored and
 * confirmed, returns any row of that patch, or nullptr. */
static const Patchd__PatchStatus *find_most_advanced_row(const Patchd__Reply *reply,
                                                         uint64_t number)
{
    struct patch_rows patches = patch_status_get_rows(reply);
    const Patchd__PatchStatus *best = nullptr;
    for (size_t i = 0; i < patches.count; i++) {
        const Patchd__PatchStatus *row = patches.rows[i];
        if (row->number == number &&
            (!best || !state_has_reached(best->state, PATCHD__STATE__STATE_STORED) ||
             state_has_reached(row->state, best->state)))
            best = row;
    }
    return best;
}

static bool is_pending(const Patchd__PatchStatus *row, Patchd__State target_state)
{
    return row && row->state >= PATCHD__STATE__STATE_STORED && row->state < target_state;
}

/* Replaces session->reply with the current status. Uses a second connection, because on the
 * watching one a notification could arrive between the request and its reply. */
static bool refresh_status(struct device_session *session, const char *package, struct error *error)
{
    CLEANUP(ipc_close) struct ipc_connection connection = {.socket = -1};
    if (!target_connect(&session->target, &connection, error))
        return false;
    Patchd__Reply *reply = patch_status_query(&session->target, &connection, package, error);
    if (!reply)
        return false;
    message_free(session->reply);
    session->reply = reply;
    return true;
}

/* Returns true when the patch is no longer pending or the timeout expires. */
static bool watch_status(struct device_session *session, const char *package, uint64_t number,
                         Patchd__State target_state, struct error *error)
{
    int64_t deadline = deadline_create(target_get_timeout(&session->target, WAIT_TIMEOUT_MS));
    Patchd__Query query = PATCHD__QUERY__INIT;
    query.package = (char *)package;
    const Patchd__Request *request = REQUEST(PATCHD__REQUEST__BODY_WATCH, .watch = &query);
    /* The daemon may have closed the connection as idle during a slow restart. */
    ipc_close(&session->connection);
    if (!target_connect(&session->target, &session->connection, error))
        return false;
    Patchd__Reply *notification =
        ipc_call(&session->connection, request, PATCHD__REPLY__BODY_CHANGED, deadline, error);
    while (notification) {
        message_free(notification);
        if (!refresh_status(session, package, error))
            return false;
        if (!is_pending(find_most_advanced_row(session->reply, number), target_state) ||
            !deadline_get_remaining(deadline))
            return true;
        notification = ipc_receive_reply(&session->connection, PATCHD__REPLY__BODY_CHANGED, nullptr,
                                         deadline, error);
    }
    return error->code == ERROR_TIMEOUT || target_explain_error(&session->target, error);
}

bool wait_for_state(struct device_session *session, const char *package, uint64_t number,
                    Patchd__State target_state, struct error *error)
{
    const char *target_name = state_get_name(target_state);
    bool must_wait = is_pending(find_most_advanced_row(session->reply, number), target_state);
    if (must_wait && progress_is_immediate(session))
        print_note("waiting until patch %" PRIu64 " is %s", number, target_name);
    if (must_wait && !watch_status(session, package, number, target_state, error))
        return FAIL_IN(error, "stopped waiting for patch %" PRIu64, number);
    const Patchd__PatchStatus *row = find_most_advanced_row(session->reply, number);
    if (!row)
        return FAIL(error, ERROR_NOT_FOUND, "patch %" PRIu64 " will not be %s: it is not stored",
                    number, target_name);
    const char *separator = *row->reason ? ": " : "";
    if (is_pending(row, target_state))
        return FAIL(error, ERROR_TIMEOUT,
                    "patch %" PRIu64 " was not %s in time (see --timeout); it is %s%s%s", number,
                    target_name, state_get_name(row->state), separator, row->reason);
    if (!state_has_reached(row->state, target_state))
        return FAIL(error, ERROR_REFUSED, "patch %" PRIu64 " will not be %s; it is %s%s%s", number,
                    target_name, state_get_name(row->state), separator, row->reason);
    if (must_wait)
        progress_report_patch(session, row);
    return true;
}
