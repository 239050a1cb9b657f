/* Stores the record and health that a stage worker or an app read from tinker/. */
#pragma once

#include "reconcile/daemon.h"

struct observed_state {
    uint32_t user;
    const Patchd__Record *record; /* these three are untrusted, and may be nullptr */
    const Patchd__Health *health;
    const char *staging_error;
};

/* Stores the state and logs its differences from the previous one. Sets `changed` if any exist. */
[[nodiscard]] bool observed_state_record(struct daemon *daemon,
                                         const struct package_snapshot *snapshot,
                                         const struct observed_state *observation, bool *changed,
                                         struct error *error);
