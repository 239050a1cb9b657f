/* Generates a seeded arm64 library with many references: calls, ADRP pairs, relocations and unwind
 * tables. */
#pragma once

#include "base/buffer.h"

/* Adds `nop_count` instructions to every hundredth function, which shifts all later addresses. */
struct buffer make_library(uint64_t seed, uint32_t nop_count);
