#include "server/requests/requests.h"

#include "ipc/frame.h"

static bool request_handle_hello(struct connection *connection, const Patchd__Request *request,
                                 struct error *error)
{
    if (!request->hello->version)
        return FAIL(error, ERROR_UNSUPPORTED, "this patchd speaks protocol version %d, not 0",
                    PROTOCOL_VERSION);
    struct settings *settings = &connection->daemon->settings;
    Patchd__Welcome welcome = PATCHD__WELCOME__INIT;
    welcome.version = PROTOCOL_VERSION;
    welcome.release = PATCHD_RELEASE;
    welcome.mode = settings->direct ? PATCHD__MODE__MODE_DIRECT : PATCHD__MODE__MODE_HANDOFF;
    welcome.sdk = settings->sdk;
    welcome.abis = settings->abis;
    welcome.n_abis = settings->abi_count;
    welcome.is_operator = connection->peer.is_operator;
    connection_reply(connection, PATCHD__REPLY__BODY_WELCOME, &welcome);
    connection->has_hello = true;
    return true;
}

static bool dispatch_request(struct connection *connection, const Patchd__Request *request,
                             struct error *error)
{
    static request_handler *const handlers[] = {
        [PATCHD__REQUEST__BODY_HELLO] = request_handle_hello,
        [PATCHD__REQUEST__BODY_PUSH] = request_handle_push,
        [PATCHD__REQUEST__BODY_DATA] = request_handle_data,
        [PATCHD__REQUEST__BODY_STATUS] = request_handle_status,
        [PATCHD__REQUEST__BODY_LOG] = request_handle_log,
        [PATCHD__REQUEST__BODY_CONTROL] = request_handle_control,
        [PATCHD__REQUEST__BODY_WATCH] = request_handle_watch,
        [PATCHD__REQUEST__BODY_DOCTOR] = request_handle_doctor,
        [PATCHD__REQUEST__BODY_START] = request_handle_start,
        [PATCHD__REQUEST__BODY_FETCH] = request_handle_fetch,
        [PATCHD__REQUEST__BODY_REPORT] = request_handle_report,
    };
    Patchd__Request__BodyCase kind = request->body_case;
    if (!connection->has_hello && kind != PATCHD__REQUEST__BODY_HELLO)
        return FAIL(error, ERROR_MALFORMED, "a connection must begin with hello");
    if (kind >= COUNT_OF(handlers) || !handlers[kind])
        return FAIL(error, ERROR_UNSUPPORTED,
                    "patchd " PATCHD_RELEASE " does not know this request");
    if (!connection->upload != (kind != PATCHD__REQUEST__BODY_DATA))
        return FAIL(error, ERROR_MALFORMED, "data must follow a push, and nothing else may");
    if (connection->has_hello && !connection->upload)
        watcher_handle_events(&connection->daemon->watcher);
    return handlers[kind](connection, request, error);
}

const struct server_callbacks request_callbacks = {dispatch_request, upload_refuse, upload_free};
