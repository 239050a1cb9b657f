/* Keeps the stored patches within the quota, by dropping payloads that the plan does not need. */
#pragma once

#include "reconcile/daemon.h"

/* Drops withdrawn payloads, and the oldest unneeded ones beyond MAX_UNNEEDED_PAYLOADS. */
void quota_drop_unneeded(struct daemon *daemon, const struct package_snapshot *snapshot);
[[nodiscard]] bool quota_free_space(struct daemon *daemon, uint64_t size, struct error *error);
