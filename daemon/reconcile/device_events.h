/* Connects the device watcher to the scheduler: each change schedules the plans that it affects. */
#pragma once

#include "reconcile/daemon.h"

/* Starts daemon->watcher. */
[[nodiscard]] bool device_events_start(struct daemon *daemon, struct error *error);
