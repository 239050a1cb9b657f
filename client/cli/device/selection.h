/* Selects devices from the command line, $ANDROID_SERIAL and the output of `adb devices`. */
#pragma once

#include "cli/arguments.h"
#include "cli/device/session.h"

/* The flags of every command that connects to devices. */
extern const struct flag device_flags[];

/* Reports a usage error if more than one flag selects devices. */
[[nodiscard]] enum exit_status selection_check_flags(const struct arguments *arguments);
/* Appends an unconnected session to `fleet` for each selected device. If adb cannot use a device,
 * its session has `ok` false and `error` set. Fails if no device can be selected. */
[[nodiscard]] bool selection_add_devices(const struct arguments *arguments, struct fleet *fleet,
                                         struct error *error);
