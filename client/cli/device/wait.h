/* Implements --wait. */
#pragma once

#include "cli/device/fleet.h"

/* Blocks until patch `number` reaches `target_state` for at least one user; a user who is not
 * logged in never starts the app. Fails on timeout, or once no user can reach that state. Leaves
 * the latest status in session->reply. The connection takes no further requests afterwards. */
[[nodiscard]] bool wait_for_state(struct device_session *session, const char *package,
                                  uint64_t number, Patchd__State target_state, struct error *error);
