/* Describes a snapshot to a client: the status rows, and why a command had no effect. */
#pragma once

#include "plan/plan.h"

/* Appends a row per patch, or per user for a permitted patch, to `status`. Each is an encoded
 * Status, and their concatenation parses as one. */
void explain_package(const struct package_snapshot *snapshot, struct buffer *status);

/* These check, after the plan has run, whether an operator's command took effect. They always
 * succeed in handoff mode, where the app updates its directory at its next start. */
/* Fails if patch `number`, or any patch for 0, is staged for an unlocked user but may not run. */
[[nodiscard]] bool explain_check_withdrawn(const struct package_snapshot *snapshot, uint64_t number,
                                           struct error *error);
/* Fails if staging failed for a user whose target patch is missing or still blocked. */
[[nodiscard]] bool explain_check_staged(const struct package_snapshot *snapshot,
                                        struct error *error);
