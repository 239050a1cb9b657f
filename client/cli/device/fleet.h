/* Runs one operation concurrently on all the devices that a command line selects. */
#pragma once

#include "cli/arguments.h"
#include "cli/device/session.h"

/* Returns EXIT_DONE only if `operation` succeeded on every device. If no device can be selected,
 * prints the error and leaves `fleet` empty. Print the results, then call fleet_finish. */
[[nodiscard]] enum exit_status fleet_run(const struct arguments *arguments,
                                         const struct device_operation *operation,
                                         struct fleet *fleet);
/* Prints the single device's error, or the number of failed devices, and frees `fleet`. */
void fleet_finish(struct fleet *fleet);

/* For use in an operation. On entry, `is_found` is whether this device has the package or patch
 * that the command names; on return, whether any selected device has it. Blocks until one device
 * has reported true or all have reported. Fails only if reconnecting after the wait fails. */
[[nodiscard]] bool fleet_share_lookup(struct device_session *session, bool *is_found,
                                      struct error *error);

/* Returns the error message if the session failed, and otherwise its progress message. */
const char *session_get_message(const struct device_session *session);
