#include "cli/device/adb.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/deadline.h"
#include "base/text.h"
#include "cli/device/interrupt.h"
#include "cli/device/process.h"
#include "cli/shell_quote.h"
#include "ipc/frame.h"

/* The timeout of requests that the adb server handles alone, including its startup. */
constexpr int SERVER_TIMEOUT_MS = 30 * 1000;

static bool run_adb(const char *const *argv, struct buffer *output, struct error *error)
{
    return process_run(argv, deadline_create(SERVER_TIMEOUT_MS), output, error);
}

bool adb_list_devices(serial_list *attached, struct error *error)
{
    CLEANUP(buffer_free) struct buffer output = {};
    bool ok = run_adb((const char *[]){"adb", "devices", nullptr}, &output, error) &&
              serials_parse((char *)output.data, attached, error);
    if (!ok && error->os_error == ENOENT)
        error_set(error, ERROR_NOT_FOUND,
                  "adb is not on PATH: install Android's platform tools, or use --socket or --tcp");
    return ok;
}

bool adb_check_device(const serial_list *attached, const char *serial, struct error *error)
{
    const struct serial *device = serials_find(attached, serial);
    if (!device)
        return FAIL(error, ERROR_UNREACHABLE,
                    "the device is not attached: 'adb devices' lists those that are");
    const char *state = device->state;
    if (device->is_duplicate)
        return FAIL(error, ERROR_UNREACHABLE,
                    "several devices share this serial: attach them one at a time, or by address");
    if (text_equal(state, "device"))
        return true;
    if (text_equal(state, "unauthorized") || text_equal(state, "authorizing"))
        return FAIL(error, ERROR_DENIED,
                    "the device is unauthorized: allow this computer in the dialog on its screen");
    if (text_equal(state, "offline") || text_equal(state, "connecting"))
        return FAIL(error, ERROR_UNREACHABLE,
                    "the device is offline: check its cable or network, then try 'adb reconnect'");
    if (text_starts_with(state, NO_PERMISSIONS))
        return FAIL(error, ERROR_DENIED, "adb may not open the device's USB port: %s", state);
    return FAIL(error, ERROR_UNREACHABLE, "the device is in %s mode: boot it into Android", state);
}

bool adb_connect_to_port(uint16_t port, int *fd, struct error *error)
{
    const struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    *fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (*fd < 0)
        return FAIL_ERRNO(error, "cannot make a socket");
    /* With Nagle's algorithm, the last segment of each request would wait for a delayed ACK. */
    setsockopt(*fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(*fd, (const struct sockaddr *)&address, sizeof address) == 0)
        return true;
    if (errno != ECONNREFUSED)
        return FAIL_ERRNO(error, "cannot connect to port %u", port);
    return FAIL(error, ERROR_UNREACHABLE,
                "nothing listens on port %u: run 'adb forward tcp:%u localfilesystem:%s'", port,
                port, DEFAULT_SOCKET);
}

static bool add_forward(const char *serial, uint16_t *port, struct error *error)
{
    static const char remote[] = "localfilesystem:" DEFAULT_SOCKET;
    CLEANUP(buffer_free) struct buffer output = {};
    if (!run_adb((const char *[]){"adb", "-s", serial, "forward", "tcp:0", remote, nullptr},
                 &output, error))
        return false;
    char *text = (char *)output.data;
    text[strcspn(text, "\r\n")] = 0;
    uint64_t number;
    if (!text_to_number(text, UINT16_MAX, &number))
        return FAIL(error, ERROR_MALFORMED, "adb forward printed '%s' in place of a port", text);
    *port = (uint16_t)number;
    return true;
}

static bool remove_forward(const char *serial, uint16_t port, struct error *error)
{
    char local[sizeof "tcp:65535"];
    text_format(local, sizeof local, "tcp:%u", port);
    return run_adb((const char *[]){"adb", "-s", serial, "forward", "--remove", local, nullptr},
                   nullptr, error);
}

/* An established connection survives the removal of its forward. Removing the forward immediately
 * means that it cannot leak, however patchctl exits, and that no port stays open through which
 * another program could act as an operator. */
bool adb_connect(const char *serial, int *fd, struct error *error)
{
    interrupt_defer();
    uint16_t port;
    bool ok = add_forward(serial, &port, error);
    if (ok) {
        ok = adb_connect_to_port(port, fd, error) ||
             FAIL(error, ERROR_UNREACHABLE,
                  "cannot reach adb's forward: its server must run on this computer");
        ok = remove_forward(serial, port, error) && ok;
    }
    interrupt_resume();
    return ok;
}

bool adb_run_shell(const char *serial, const char *const *argv, int64_t deadline,
                   struct buffer *output, struct error *error)
{
    CLEANUP(buffer_free) struct buffer line = {};
    /* adb joins its arguments for the device's shell, which would interpret them. */
    for (; *argv; argv++) {
        buffer_printf(&line, " ");
        shell_append_quoted(&line, *argv);
    }
    return buffer_check(&line, error) &&
           process_run((const char *[]){"adb", "-s", serial, "shell", (char *)line.data, nullptr},
                       deadline, output, error);
}
