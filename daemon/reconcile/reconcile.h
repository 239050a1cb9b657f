/* The reconciler: for each package that is due, loads a snapshot, selects an action and runs it in
 * a worker, until none is left. Pushes, commands, app updates, unlocks and startup all use it. */
#pragma once

#include "reconcile/scheduler.h"

[[nodiscard]] bool reconcile_start(struct daemon *daemon, struct error *error);
/* Kills the workers and stops the watcher. Call reconcile_free after the loop has finished. */
void reconcile_stop(struct daemon *daemon);
void reconcile_free(struct daemon *daemon);
