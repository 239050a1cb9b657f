/* Runs a probe or an action of the plan as a worker job, and records the result. A package runs at
 * most one step at a time; when the step ends, its plan is scheduled again. */
#pragma once

#include "plan/plan.h"
#include "reconcile/package_state.h"

void step_start_probe(struct package_state *package, const struct package_snapshot *snapshot);
void step_start_action(struct package_state *package, const struct package_snapshot *snapshot,
                       struct action action);
/* Kills the running step, if any, and ignores its result. For shutdown and store replacement. */
void step_cancel(struct package_state *package);
