/* Reaches devices by running the adb on PATH, which locates its server by its own settings. */
#pragma once

#include "base/buffer.h"
#include "cli/device/serials.h"

[[nodiscard]] bool adb_list_devices(serial_list *attached, struct error *error);
/* Fails, with the cause and the remedy, unless `serial` is in `attached` and usable. */
[[nodiscard]] bool adb_check_device(const serial_list *attached, const char *serial,
                                    struct error *error);
/* Connects to the daemon's socket through a temporary forward. Success does not imply that the
 * daemon runs: if nothing listens on the device, adb accepts the connection and then closes it. */
[[nodiscard]] bool adb_connect(const char *serial, int *fd, struct error *error);
/* Connects through an existing forward on the loopback interface. */
[[nodiscard]] bool adb_connect_to_port(uint16_t port, int *fd, struct error *error);
/* Like process_run, but runs `argv` on the device. */
[[nodiscard]] bool adb_run_shell(const char *serial, const char *const *argv, int64_t deadline,
                                 struct buffer *output, struct error *error);
