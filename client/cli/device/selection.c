#include "cli/device/selection.h"

#include <unistd.h>

#include "base/text.h"
#include "cli/device/adb.h"
#include "cli/memory.h"

constexpr uint64_t MAX_TIMEOUT_SECONDS = 14 * 24 * 3600;

const struct flag device_flags[] = {
    {.name = "serial", .letter = 's', .value = "SERIAL", .help = "the adb device with this serial"},
    {.name = "all", .help = "every device that adb sees"},
    {.name = "devices", .value = "FILE", .help = "the adb devices that FILE lists, one a line"},
    {.name = "tcp",
     .value = "PORT",
     .help = "an adb forward that is already there",
     .min = 1,
     .max = UINT16_MAX},
    {.name = "socket", .value = "PATH", .help = "a socket on this machine; @NAME if abstract"},
    {.name = "timeout",
     .value = "SECONDS",
     .help = "the longest wait for any one step",
     .min = 1,
     .max = MAX_TIMEOUT_SECONDS},
    {.name = "json", .help = "print the result as JSON"},
    {},
};

static const char *const selector_names[] = {"serial", "all", "devices", "tcp", "socket"};

/* Returns the name of the first flag that selects devices, or nullptr. */
static const char *find_selector(const struct arguments *arguments)
{
    for (size_t i = 0; i < COUNT_OF(selector_names); i++)
        if (flag_is_set(arguments, selector_names[i]))
            return selector_names[i];
    return nullptr;
}

enum exit_status selection_check_flags(const struct arguments *arguments)
{
    const char *first = find_selector(arguments);
    for (size_t i = 0; i < COUNT_OF(selector_names); i++)
        if (flag_is_set(arguments, selector_names[i]) && selector_names[i] != first)
            return fail_usage(arguments, "--%s and --%s both choose devices: give one", first,
                              selector_names[i]);
    return EXIT_DONE;
}

static struct device_session *add_device(struct fleet *fleet, enum transport transport,
                                         const char *name)
{
    const struct device_session session = {
        .fleet = fleet,
        .target = {.transport = transport, .name = xstrdup(name)},
        .connection.socket = -1,
        .ok = true};
    return xarray_push(&fleet->sessions, session);
}

static void add_serial(struct fleet *fleet, const serial_list *attached, const char *serial)
{
    struct device_session *session = add_device(fleet, TRANSPORT_ADB, serial);
    session->ok = adb_check_device(attached, serial, &session->error);
}

static bool add_serials(struct fleet *fleet, const serial_list *attached,
                        const serial_list *selected, struct error *error)
{
    if (!selected->count)
        return FAIL(error, ERROR_NOT_FOUND,
                    "no device is attached: connect one, with USB debugging turned on");
    if (selected->count > 1 && !fleet->is_multi_device) {
        char names[ERROR_MESSAGE_SIZE] = "";
        FOR_EACH (serial, selected)
            text_append(names, sizeof names, " %s", serial->name);
        return FAIL(error, ERROR_REFUSED,
                    "%zu devices are attached: use --all, or -s with one of%s", selected->count,
                    names);
    }
    FOR_EACH (serial, selected)
        add_serial(fleet, attached, serial->name);
    return true;
}

static bool add_adb_devices(const char *serial, const char *list_path, struct fleet *fleet,
                            struct error *error)
{
    CLEANUP(serials_free) serial_list listed = {};
    CLEANUP(serials_free) serial_list attached = {};
    if ((list_path && !serials_read(list_path, &listed, error)) ||
        !adb_list_devices(&attached, error))
        return false;
    if (!serial)
        return add_serials(fleet, &attached, list_path ? &listed : &attached, error);
    add_serial(fleet, &attached, serial);
    return true;
}

/* Only Android's init creates this directory, and it exists even while the daemon is stopped. */
static bool is_running_on_android()
{
    return access("/dev/socket", F_OK) == 0;
}

bool selection_add_devices(const struct arguments *arguments, struct fleet *fleet,
                           struct error *error)
{
    const char *socket = flag_get_text(arguments, "socket");
    const char *serial = flag_get_text(arguments, "serial");
    uint16_t port = (uint16_t)flag_get_number(arguments, "tcp", 0);
    if (!find_selector(arguments)) {
        const char *default_serial = getenv("ANDROID_SERIAL");
        if (default_serial && *default_serial)
            serial = default_serial;
        else if (is_running_on_android())
            socket = DEFAULT_SOCKET;
    }
    if (!socket && !port)
        return add_adb_devices(serial, flag_get_text(arguments, "devices"), fleet, error);
    if (socket) {
        add_device(fleet, TRANSPORT_SOCKET, socket);
        return true;
    }
    char name[sizeof "tcp:65535"];
    text_format(name, sizeof name, "tcp:%u", port);
    add_device(fleet, TRANSPORT_PORT, name)->target.port = port;
    return true;
}
