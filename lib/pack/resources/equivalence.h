/* Compares resource tables by their contents and not by their encoding. */
#pragma once

#include "pack/resources/table.h"

/* True if both define the same ids, names, configurations and values. May be false for equivalent
 * tables that contain a string of 32 KiB or more. */
bool resource_table_is_equivalent(const struct resource_table *left,
                                  const struct resource_table *right);
