/* Describes a bundle or a signed command. `bundle` must have passed bundle_parse. */
#pragma once

#include <jansson.h>

#include "format/bundle/bundle.h"

/* Prints the description to stdout, labelled with `path`. */
[[nodiscard]] bool describe_as_text(const char *path, const struct bundle *bundle,
                                    struct error *error);
/* Returns a new JSON object, or nullptr on failure. */
[[nodiscard]] json_t *describe_as_json(const struct bundle *bundle, struct error *error);
