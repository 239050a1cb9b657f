/* The operator's unsigned requests: disable, enable and unblock. */
#include <inttypes.h>

#include "plan/explain.h"
#include "reconcile/snapshot_loader.h"
#include "server/requests/requests.h"

static bool unblock_user(struct connection *connection, const char *package_name,
                         const struct user_snapshot *user, struct error *error)
{
    struct health health;
    health_init(&health, user->state->health);
    struct event event = peer_make_event(&connection->peer, "unblocked", package_name, 0);
    bool has_blocks = false;
    for (size_t i = 0; i < health.message.n_patches; i++) {
        const Patchd__PatchHealth *patch_health = &health.patches[i];
        if (!patch_health->blocked)
            continue;
        has_blocks = true;
        health_find_or_add_patch(&health, patch_health->number,
                                 patch_health->unblock_generation + 1);
        event.number = patch_health->number;
        event_log_add(connection->daemon, event, "for user %" PRIu32 ", by an operator", user->id);
    }
    Patchd__UserState state = *user->state;
    state.health = &health.message;
    return !has_blocks ||
           store_set_user(connection->daemon->store, package_name, user->id, &state, error);
}

/* A revoke alone does not count, because it may have the same typo in its package name. */
static bool is_package_known(const struct package_snapshot *snapshot)
{
    FOR_EACH (patch, &snapshot->patches)
        if (patch->manifest)
            return true;
    return snapshot->listed || snapshot->disabled;
}

static bool apply_control(struct connection *connection, const struct package_snapshot *snapshot,
                          const Patchd__Control *control, struct error *error)
{
    Patchd__Control__Action action = control->action;
    /* Probably a typo, which must not be reported as a successful disable. */
    if (!control->hold && !is_package_known(snapshot))
        return FAIL(error, ERROR_NOT_FOUND, "%s is not installed, and has no patches",
                    snapshot->package);
    if (action == PATCHD__CONTROL__ACTION__ACTION_UNBLOCK) {
        FOR_EACH (user, &snapshot->users)
            if (user->state && !unblock_user(connection, snapshot->package, user, error))
                return false;
        return true;
    }
    bool disable = action == PATCHD__CONTROL__ACTION__ACTION_DISABLE;
    if (!disable && action != PATCHD__CONTROL__ACTION__ACTION_ENABLE)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "patchd " PATCHD_RELEASE " does not know this action");
    if (!store_set_disabled(connection->daemon->store, snapshot->package, disable, error))
        return false;
    const char *name = disable ? "disabled" : "enabled";
    event_log_add(connection->daemon,
                  peer_make_event(&connection->peer, name, snapshot->package, 0), "%s",
                  disable ? "the app runs its installed code from its next cold start"
                          : "the app may run patches again");
    return true;
}

static bool reply_rows(struct connection *connection, struct error *error)
{
    const char *package_name = connection->waiter.package->name;
    CLEANUP(snapshot_free) struct package_snapshot snapshot = {};
    struct error failure = {};
    bool ok = snapshot_load(connection->daemon, package_name, &snapshot, error);
    if (ok && explain_check_withdrawn(&snapshot, 0, &failure))
        (void)explain_check_staged(&snapshot, &failure);
    return ok && status_send_reply(connection, package_name, failure.message, error);
}

static bool sync_controls(struct store *store, struct upload *, struct error *error)
{
    return store_sync_controls(store, error);
}

bool request_handle_control(struct connection *connection, const Patchd__Request *request,
                            struct error *error)
{
    struct daemon *daemon = connection->daemon;
    const char *package_name = request->control->package;
    if (!peer_check_operator(&connection->peer, error) ||
        !peer_check_package(daemon, &connection->peer, package_name, error))
        return false;
    CLEANUP(snapshot_free) struct package_snapshot snapshot = {};
    bool ok = snapshot_load(daemon, package_name, &snapshot, error) &&
              apply_control(connection, &snapshot, request->control, error);
    struct package_state *package = ok ? package_find_or_add(daemon, package_name, error) : nullptr;
    if (!package)
        return false;
    scheduler_reset_and_run(package);
    connection_wait(connection, package, WAIT_SETTLED, 0, reply_rows);
    connection_run_task(connection, sync_controls, connection->on_resume);
    return true;
}
