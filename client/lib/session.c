#include "session.h"

#include "base/deadline.h"
#include "base/text.h"

enum { ROOT_UID = 0, SYSTEM_UID = 1000, SUBMIT_TIMEOUT_MS = 120000 };

_Static_assert((int)PATCHD_ERROR_UNREACHABLE == (int)ERROR_UNREACHABLE, "the codes are the same");

bool session_begin(struct ipc_connection *connection, const char *socket, int64_t deadline,
                   struct error *error)
{
#ifdef __ANDROID__
    /* Any app can bind an abstract name, and the peer supplies the code that this app loads. */
    socket = NULL;
#endif
    if (!ipc_connect(connection, socket ? socket : DEFAULT_SOCKET, deadline, error))
        return false;
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(connection->socket, SOL_SOCKET, SO_PEERCRED, &peer, &size))
        return FAIL_ERRNO(error, "cannot get the peer credentials of patchd's socket");
    if (peer.uid != ROOT_UID && peer.uid != SYSTEM_UID)
        return FAIL(error, ERROR_UNTRUSTED, "patchd's socket is held by uid %u, not by the system",
                    (unsigned)peer.uid);
    return ipc_send_hello(connection, deadline, error);
}

bool session_open(struct ipc_connection *connection, const char *socket, int64_t deadline,
                  struct error *error)
{
    return session_begin(connection, socket, deadline, error) &&
           ipc_receive_welcome(connection, deadline, error);
}

int session_convert_result(bool ok, const struct error *error, struct patchd_error *out)
{
    if (out)
        text_format(out->message, sizeof out->message, "%s", ok ? "" : error->message);
    return ok ? PATCHD_OK : (int)error->code;
}

int session_reject_null(const char *name, struct patchd_error *out)
{
    struct error cause;
    return session_convert_result(FAIL(&cause, ERROR_MALFORMED, "%s is NULL", name), &cause, out);
}

int patchd_submit(const struct patchd_app *app, int fd, struct patchd_error *error)
{
    if (!app)
        return session_reject_null("app", error);
    struct error cause;
    CLEANUP(ipc_close) struct ipc_connection connection = {.socket = -1};
    struct ipc_upload upload = {
        .fd = fd,
        .name = "the bundle",
        .deadline = deadline_create(session_get_timeout(app->timeout_ms, SUBMIT_TIMEOUT_MS)),
    };
    if (!session_open(&connection, app->socket, upload.deadline, &cause))
        return session_convert_result(false, &cause, error);
    AUTO_FREE_MESSAGE Patchd__Reply *reply = ipc_push(&connection, &upload, &cause);
    return session_convert_result(reply != NULL, &cause, error);
}

int patchd_wait(const struct patchd_app *app, uint64_t known, int timeout_ms, uint64_t *next,
                struct patchd_error *error)
{
    if (!next)
        return session_reject_null("next", error);
    *next = known;
    if (!app || !app->package)
        return session_reject_null(app ? "app->package" : "app", error);
    Patchd__Query query = PATCHD__QUERY__INIT;
    query.package = (char *)app->package;
    Patchd__Request request = PATCHD__REQUEST__INIT;
    request.body_case = PATCHD__REQUEST__BODY_WATCH;
    request.watch = &query;

    struct error cause;
    CLEANUP(ipc_close) struct ipc_connection connection = {.socket = -1};
    int64_t deadline = deadline_create(timeout_ms);
    AUTO_FREE_MESSAGE Patchd__Reply *reply = NULL;
    if (session_open(&connection, app->socket, deadline, &cause))
        reply = ipc_call(&connection, &request, PATCHD__REPLY__BODY_CHANGED, deadline, &cause);
    while (reply && reply->changed->next_patch == known) {
        message_free(reply);
        reply = ipc_receive_reply(&connection, PATCHD__REPLY__BODY_CHANGED, NULL, deadline, &cause);
    }
    if (reply)
        *next = reply->changed->next_patch;
    return session_convert_result(reply != NULL, &cause, error);
}
