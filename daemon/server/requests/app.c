/* libpatchd's requests: start, fetch and report. Each affects only the peer's package and user. */
#include <inttypes.h>

#include "base/text.h"
#include "plan/plan.h"
#include "reconcile/observed_state.h"
#include "reconcile/snapshot_loader.h"
#include "server/requests/requests.h"
#include "store/cache.h"

/* Operators get no exemption from this check. */
static bool check_owner(const struct connection *connection, const char *package,
                        struct error *error)
{
    return peer_owns_package(connection->daemon, &connection->peer, package) ||
           FAIL(error, ERROR_DENIED, "%.255s is not a package of uid %" PRIu32, package,
                connection->peer.uid);
}

static bool record_report(struct package_state *package, const struct package_snapshot *snapshot,
                          uint32_t id, const Patchd__Report *report, struct error *error)
{
    const struct user_snapshot *user = snapshot_find_user(snapshot, id);
    struct observed_state observation = {id, report->record, report->health, nullptr};
    bool changed = false;
    if (snapshot->direct) {
        /* In direct mode only the stage worker's record is trusted, so schedule a check. */
        observation.record = snapshot_get_record(user);
        bool skipped_patch =
            report->health && report->health->last_started == 0 && observation.record;
        if (!message_equal(observation.record, report->record)) {
            users_remove(&package->checked, id);
            scheduler_run_within(package, 0);
        } else if (report->staging_error || skipped_patch) {
            scheduler_recheck_user(package, id);
        }
    } else if (report->staging_error) {
        observation.staging_error = report->staging_error->message;
        const struct patch_snapshot *target = plan_select_target(snapshot, user);
        if (target && report->staging_error->code == ERROR_MALFORMED) {
            cache_invalidate(snapshot->package, target->number);
            scheduler_run_within(package, 0);
        }
    }
    package->report_count++;
    bool ok = observed_state_record(package->daemon, snapshot, &observation, &changed, error);
    if (changed)
        scheduler_run_within(package, 0);
    return ok;
}

/* An untracked package has no patches: sets *package to nullptr and loads nothing. */
static bool accept_report(struct connection *connection, const Patchd__Report *report,
                          struct package_state **package, struct package_snapshot *snapshot,
                          struct error *error)
{
    if (!report)
        return FAIL(error, ERROR_MALFORMED, "the request has no report");
    if (!check_owner(connection, report->package, error))
        return false;
    *package = package_find(connection->daemon, report->package);
    return !*package ||
           (snapshot_load(connection->daemon, report->package, snapshot, error) &&
            record_report(*package, snapshot, peer_get_user(&connection->peer), report, error));
}

bool request_handle_report(struct connection *connection, const Patchd__Request *request,
                           struct error *error)
{
    struct package_state *package;
    CLEANUP(snapshot_free) struct package_snapshot snapshot = {};
    bool ok = accept_report(connection, request->report, &package, &snapshot, error);
    if (ok)
        connection_reply(connection, PATCHD__REPLY__BODY_DONE, &(Patchd__Empty)PATCHD__EMPTY__INIT);
    return ok;
}

static void reply_assignment(struct connection *connection, struct package_state *package,
                             const struct package_snapshot *snapshot)
{
    uint32_t id = peer_get_user(&connection->peer);
    const struct user_snapshot *user = snapshot_find_user(snapshot, id);
    struct record_builder builder;
    plan_build_record(snapshot, user, &builder);
    Patchd__Assignment assignment = PATCHD__ASSIGNMENT__INIT;
    assignment.record = &builder.record;
    assignment.device_protected = plan_select_storage(snapshot, user) == DEVICE_PROTECTED;
    /* A device can lose even synced data, so verify the file contents once after each boot. */
    assignment.verify = package && !snapshot->direct && !users_contain(&package->verified, id);
    if (assignment.verify)
        users_add(&package->verified, id);
    connection_reply(connection, PATCHD__REPLY__BODY_ASSIGNMENT, &assignment);
}

static bool reload_and_assign(struct connection *connection, struct package_state *package,
                              struct error *error)
{
    CLEANUP(snapshot_free) struct package_snapshot snapshot = {};
    bool ok = snapshot_load(connection->daemon, package->name, &snapshot, error);
    if (ok)
        reply_assignment(connection, package, &snapshot);
    return ok;
}

static bool assign_after_wait(struct connection *connection, struct error *error)
{
    return reload_and_assign(connection, connection->waiter.package, error);
}

bool request_handle_start(struct connection *connection, const Patchd__Request *request,
                          struct error *error)
{
    struct package_state *package;
    CLEANUP(snapshot_free) struct package_snapshot snapshot = {};
    bool ok = accept_report(connection, request->start->report, &package, &snapshot, error);
    /* A report that changes any state clears is_settled, so here the snapshot is current. */
    if (ok && (!package || package->is_settled))
        reply_assignment(connection, package, &snapshot);
    else if (ok && request->start->timeout_ms)
        connection_wait(connection, package, WAIT_SETTLED, request->start->timeout_ms,
                        assign_after_wait);
    else if (ok)
        ok = reload_and_assign(connection, package, error);
    return ok;
}

static bool has_file(const Patchd__StagedPatch *patch, const Patchd__Fetch *fetch)
{
    for (size_t i = 0; text_equal(patch->directory, fetch->directory) && i < patch->n_files; i++)
        if (text_equal(patch->files[i]->path, fetch->path))
            return true;
    return false;
}

/* Each request opens the file again, so that no two apps share a file offset. */
static int open_target_file(const struct package_snapshot *snapshot, uint32_t user,
                            const Patchd__Fetch *fetch, struct error *error)
{
    const struct patch_snapshot *target =
        plan_select_target(snapshot, snapshot_find_user(snapshot, user));
    if (snapshot->direct || !target || !target->rebuilt ||
        !has_file(target->rebuilt->patches[0], fetch)) {
        error_set(error, ERROR_NOT_FOUND, "that file is not on offer");
        return -1;
    }
    char directory[DEVICE_PATH_SIZE];
    return cache_open_file(cache_get_path(snapshot->package, target->number, directory),
                           fetch->path, error);
}

bool request_handle_fetch(struct connection *connection, const Patchd__Request *request,
                          struct error *error)
{
    const Patchd__Fetch *fetch = request->fetch;
    if (!check_owner(connection, fetch->package, error))
        return false;
    CLEANUP(snapshot_free) struct package_snapshot snapshot = {};
    if (!snapshot_load(connection->daemon, fetch->package, &snapshot, error))
        return false;
    CLEANUP(file_close) int fd =
        open_target_file(&snapshot, peer_get_user(&connection->peer), fetch, error);
    if (fd >= 0)
        connection_send_fd(connection, fd);
    return fd >= 0;
}
