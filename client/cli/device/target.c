#include "cli/device/target.h"

#include <errno.h>

#include "base/deadline.h"
#include "cli/device/adb.h"
#include "cli/device/process.h"

int target_get_timeout(const struct target *target, int default_ms)
{
    return target->timeout_ms ? target->timeout_ms : default_ms;
}

/* Returns whether adb has lost the device, and overwrites `error` only in that case. */
static bool is_detached(const struct target *target, struct error *error)
{
    CLEANUP(serials_free) serial_list attached = {};
    struct error ignored;
    bool detached = target->transport == TRANSPORT_ADB &&
                    !(adb_list_devices(&attached, &ignored) &&
                      adb_check_device(&attached, target->name, &ignored));
    if (detached)
        error_set(error, ERROR_UNREACHABLE,
                  "the device was disconnected: check its cable or network");
    return detached;
}

bool target_explain_error(const struct target *target, struct error *error)
{
    if ((error->code != ERROR_UNREACHABLE && error->code != ERROR_TIMEOUT) ||
        is_detached(target, error))
        return false;
    if (error->code == ERROR_TIMEOUT)
        return FAIL_IN(error, "the device is not responding (--timeout sets how long to wait)");
    if (target->transport == TRANSPORT_PORT)
        return FAIL(error, ERROR_UNREACHABLE,
                    "the forward closed: the device was disconnected, or patchd stopped");
    return FAIL(error, ERROR_UNREACHABLE, "patchd stopped, or closed the connection");
}

static bool open_transport(const struct target *target, struct ipc_connection *connection,
                           int64_t deadline, struct error *error)
{
    *connection = (struct ipc_connection){.socket = -1};
    if (target->transport == TRANSPORT_PORT)
        return adb_connect_to_port(target->port, &connection->socket, error);
    if (target->transport == TRANSPORT_ADB) {
        if (adb_connect(target->name, &connection->socket, error))
            return true;
        is_detached(target, error);
        return false;
    }
    if (ipc_connect(connection, target->name, deadline, error))
        return true;
    if (error->os_error == ENOENT || error->os_error == ECONNREFUSED)
        return FAIL_IN(error, "patchd is not running");
    return false;
}

bool target_connect(const struct target *target, struct ipc_connection *connection,
                    struct error *error)
{
    int timeout_ms = target_get_timeout(target, SHORT_TIMEOUT_MS);
    if (!open_transport(target, connection, deadline_create(timeout_ms), error))
        return false;
    int64_t deadline = deadline_create(timeout_ms);
    if (ipc_send_hello(connection, deadline, error) &&
        ipc_receive_welcome(connection, deadline, error))
        return true;
    if (error->code != ERROR_UNREACHABLE || target->transport == TRANSPORT_SOCKET)
        return target_explain_error(target, error);
    if (is_detached(target, error))
        return false;
    return FAIL(error, ERROR_NOT_FOUND,
                "no daemon is behind the forward: patchd is not running on the device, or its "
                "SELinux policy keeps adbd out");
}

Patchd__Reply *target_call(const struct target *target, struct ipc_connection *connection,
                           const Patchd__Request *request, Patchd__Reply__BodyCase expected,
                           int default_ms, struct error *error)
{
    int64_t deadline = deadline_create(target_get_timeout(target, default_ms));
    Patchd__Reply *reply = ipc_call(connection, request, expected, deadline, error);
    if (!reply)
        target_explain_error(target, error);
    return reply;
}

Patchd__Reply *target_query_findings(const struct target *target, struct ipc_connection *connection,
                                     struct error *error)
{
    Patchd__Empty body = PATCHD__EMPTY__INIT;
    return target_call(target, connection, REQUEST(PATCHD__REQUEST__BODY_DOCTOR, .doctor = &body),
                       PATCHD__REPLY__BODY_FINDINGS, SHORT_TIMEOUT_MS, error);
}

bool target_run_process(const struct target *target, const char *const *argv, struct buffer *output,
                        struct error *error)
{
    int64_t deadline = deadline_create(target_get_timeout(target, SHORT_TIMEOUT_MS));
    if (target->transport == TRANSPORT_ADB)
        return adb_run_shell(target->name, argv, deadline, output, error);
    return process_run(argv, deadline, output, error);
}
