/* Loads a package_snapshot from the store, the trusted keys, the device and the cache. */
#pragma once

#include "reconcile/package_state.h"

/* `snapshot` borrows from `daemon`: free it before returning to the loop, even after a failure. */
[[nodiscard]] bool snapshot_load(struct daemon *daemon, const char *package_name,
                                 struct package_snapshot *snapshot, struct error *error);
