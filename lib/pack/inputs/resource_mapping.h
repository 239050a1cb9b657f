/* The original names of an obfuscated build's resources. Reads the mappings of AndResGuard and
 * AabResGuard, and the output of aapt2's --emit-ids and --save-obfuscation-map. */
#pragma once

#include "pack/inputs/build.h"
#include "pack/resources/names.h"

/* The key is `id` if the format has ids, and otherwise `type` and `obfuscated_name`. */
struct resource_mapping_entry {
    uint32_t id;
    const char *type;            /* "" if the format omits it */
    const char *obfuscated_name; /* "" if the format omits it */
    const char *original_name;
    bool is_used;
};

/* An empty mapping renames nothing. The entries point into `text` or `message`. */
struct resource_mapping {
    struct buffer text;
    void *message;
    ARRAY_OF(struct resource_mapping_entry) entries; /* sorted by key */
};

/* Fails if the file is not the mapping of `build`. A null `path` gives an empty mapping. Call
 * resource_mapping_close even after a failure. */
[[nodiscard]] bool resource_mapping_open(const char *path, const struct build *build,
                                         struct resource_mapping *mapping, struct error *error);
void resource_mapping_close(struct resource_mapping *mapping);
/* Restores the original names in `table`, which must belong to the build of `mapping`. */
[[nodiscard]] bool resource_mapping_apply(const struct resource_mapping *mapping,
                                          struct resource_table *table, struct error *error);
