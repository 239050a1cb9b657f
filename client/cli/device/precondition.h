/* Detects a mistyped revoke, rollout or retire before a device stores it permanently. */
#pragma once

#include "cli/device/fleet.h"
#include "format/bundle/bundle.h"

/* Fails for a revoke or a rollout of a patch that no selected device has, and for a retire of this
 * device's only trusted key. `command` must have passed bundle_parse. */
[[nodiscard]] bool precondition_check(struct device_session *session, const struct bundle *command,
                                      struct error *error);
