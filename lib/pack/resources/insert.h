/* Adds one resource to an encoded resources.arsc. */
#pragma once

#include "base/buffer.h"

struct file_resource {
    uint32_t id;
    const char *name; /* without package and type */
    const char *path; /* the APK entry */
};

/* Appends to `output` a copy of `table` that also defines `resource`, of type xml, in the default
 * configuration. resource_table_open must have accepted `table`, and the id must be free in it. */
[[nodiscard]] bool resource_table_insert_xml(struct span table, struct file_resource resource,
                                             struct buffer *output, struct error *error);
