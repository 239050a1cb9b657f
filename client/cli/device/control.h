/* Sends the Control request of disable, enable and unblock, which needs no signature. */
#pragma once

#include "cli/device/change.h"
#include "cli/device/selection.h"

/* Applies `action` to the PACKAGE operand, and prints `success_message` after the package name. */
[[nodiscard]] enum exit_status control_run(const struct arguments *arguments,
                                           Patchd__Control__Action action,
                                           const char *success_message);
