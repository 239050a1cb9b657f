/* Implements --restart with Android's shell commands. */
#pragma once

#include "cli/device/fleet.h"

/* Succeeds only after every process that was running `package` has exited. */
[[nodiscard]] bool restart_app(struct device_session *session, const char *package,
                               struct error *error);
