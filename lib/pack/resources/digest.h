/* Hashes the contents of a resource value, independent of string indices and file names. */
#pragma once

#include "pack/resources/table.h"

typedef ARRAY_OF(uint32_t) resource_id_array;

struct resource_digest {
    uint64_t exact;
    uint64_t masked; /* omits the ids of the app's own resources */
};

/* Adds the configuration and contents of `value` to `digest`, and appends each omitted id to
 * `references`. `zip` has the files that `table` names. */
[[nodiscard]] bool resource_digest_add(struct resource_digest *digest, const struct zip *zip,
                                       const struct resource_table *table,
                                       const struct resource_value *value,
                                       resource_id_array *references, struct error *error);
