/* Hashes the parts of a name that stay the same between builds. It omits the short words that
 * minifiers generate, and the digits that number anonymous classes, lambdas and accessors. */
#pragma once

#include "base/span.h"

uint64_t stable_name_compute_hash(struct span name);
/* Whether the last component of a class descriptor is such a word or number. */
bool stable_name_is_generated(struct span descriptor);
