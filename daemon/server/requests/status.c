/* The read-only requests: status, log and watch. An app sees only its own package and user. */
#include "base/text.h"
#include "ipc/frame.h"
#include "plan/explain.h"
#include "reconcile/snapshot_loader.h"
#include "server/requests/requests.h"

static void keep_only_user(struct package_snapshot *snapshot, uint32_t id)
{
    size_t kept_count = 0;
    FOR_EACH (user, &snapshot->users)
        if (user->id == id)
            snapshot->users.items[kept_count++] = *user;
        else
            message_free(user->state);
    snapshot->users.count = kept_count;
}

static bool append_rows(struct connection *connection, const char *package_name,
                        struct buffer *rows, struct error *error)
{
    CLEANUP(snapshot_free) struct package_snapshot snapshot = {};
    if (!snapshot_load(connection->daemon, package_name, &snapshot, error))
        return false;
    if (!connection->peer.is_operator)
        keep_only_user(&snapshot, peer_get_user(&connection->peer));
    explain_package(&snapshot, rows);
    return true;
}

static bool append_all_rows(struct connection *connection, struct buffer *rows, struct error *error)
{
    AUTO_FREE package_name_array names = {};
    bool ok = store_list_packages(connection->daemon->store, &names, error);
    FOR_EACH (name, &names)
        if (connection->peer.is_operator ||
            peer_owns_package(connection->daemon, &connection->peer, name->text))
            ok = ok && append_rows(connection, name->text, rows, error);
    return ok;
}

/* Parses concatenated messages of `type` as one. `item_name` is for the error message. */
static void *parse_items(const ProtobufCMessageDescriptor *type, const struct buffer *items,
                         const char *item_name, struct error *error)
{
    if (items->size <= MAX_REPLY_SIZE / 2)
        return buffer_check(items, error) ? message_parse(type, buffer_span(items), error)
                                          : nullptr;
    error_set(error, ERROR_LIMIT, "there are too many %s: ask for one package", item_name);
    return nullptr;
}

Patchd__Status *status_build(struct connection *connection, const char *package_name,
                             struct error *error)
{
    CLEANUP(buffer_free) struct buffer rows = {};
    bool ok = *package_name ? append_rows(connection, package_name, &rows, error)
                            : append_all_rows(connection, &rows, error);
    return ok ? parse_items(&patchd__status__descriptor, &rows, "rows", error) : nullptr;
}

bool status_send_reply(struct connection *connection, const char *package_name, const char *failure,
                       struct error *error)
{
    Patchd__Status *status = status_build(connection, package_name, error);
    if (!status)
        return false;
    Patchd__Status reply = *status;
    reply.failure = (char *)failure;
    connection_reply(connection, PATCHD__REPLY__BODY_STATUS, &reply);
    message_free(status);
    return true;
}

bool request_handle_status(struct connection *connection, const Patchd__Request *request,
                           struct error *error)
{
    const char *package_name = request->status->package;
    return (!*package_name ||
            peer_check_package(connection->daemon, &connection->peer, package_name, error)) &&
           status_send_reply(connection, package_name, "", error);
}

struct log_query {
    const struct connection *connection;
    const char *package_name;
    struct buffer entries; /* encoded Log messages, concatenated */
};

/* An entry without a package, such as a bad signature, may be about any. */
static bool is_shown(const struct log_query *query, const Patchd__LogEntry *entry)
{
    const struct peer *peer = &query->connection->peer;
    if (*query->package_name && *entry->package && !text_equal(query->package_name, entry->package))
        return false;
    if (peer->is_operator || entry->uid == peer->uid)
        return true;
    bool from_another_user = entry->uid % UIDS_PER_USER == peer->uid % UIDS_PER_USER;
    return !from_another_user && peer_owns_package(query->connection->daemon, peer, entry->package);
}

static void collect_entry(void *context, Patchd__LogEntry *entry)
{
    struct log_query *query = context;
    Patchd__Log fragment = PATCHD__LOG__INIT;
    fragment.entries = &entry;
    fragment.n_entries = 1;
    if (is_shown(query, entry))
        message_append(&query->entries, &fragment);
}

bool request_handle_log(struct connection *connection, const Patchd__Request *request,
                        struct error *error)
{
    struct log_query query = {connection, request->log->package, {}};
    if (*query.package_name &&
        !peer_check_package(connection->daemon, &connection->peer, query.package_name, error))
        return false;
    bool ok = store_visit_events(connection->daemon->store, collect_entry, &query, error);
    Patchd__Log *log =
        ok ? parse_items(&patchd__log__descriptor, &query.entries, "entries", error) : nullptr;
    buffer_free(&query.entries);
    if (!log)
        return false;
    connection_reply(connection, PATCHD__REPLY__BODY_LOG, log);
    message_free(log);
    return true;
}

static bool reply_changed(struct connection *connection, struct error *error)
{
    CLEANUP(snapshot_free) struct package_snapshot snapshot = {};
    if (!snapshot_load(connection->daemon, connection->waiter.package->name, &snapshot, error))
        return false;
    Patchd__Changed changed = PATCHD__CHANGED__INIT;
    changed.next_patch = plan_get_next_patch(
        &snapshot, snapshot_find_user(&snapshot, peer_get_user(&connection->peer)));
    connection_reply(connection, PATCHD__REPLY__BODY_CHANGED, &changed);
    return true;
}

bool request_handle_watch(struct connection *connection, const Patchd__Request *request,
                          struct error *error)
{
    const char *package_name = request->watch->package;
    if (!peer_check_package(connection->daemon, &connection->peer, package_name, error))
        return false;
    struct package_state *package = package_find_or_add(connection->daemon, package_name, error);
    if (!package)
        return false;
    connection_wait(connection, package, WAIT_CHANGES, 0, reply_changed);
    return reply_changed(connection, error);
}
