/* Prints the replies of a fleet as rows: one table, or with --json one JSON document. */
#pragma once

#include <jansson.h>

#include "cli/device/fleet.h"
#include "cli/device/table.h"

struct listing {
    const char *json_key;                  /* the key of the row array */
    const char *empty_message;             /* printed for a device without rows */
    const char *headings[MAX_COLUMNS - 1]; /* one column is reserved for the device name */
    size_t (*count_rows)(const Patchd__Reply *reply);
    void (*add_cells)(const Patchd__Reply *reply, size_t index, struct table *table);
    json_t *(*make_json)(const Patchd__Reply *reply, size_t index);
};

/* If fleet->is_multi_device, every device appears in the output, if only with its error. */
void listing_print(const struct listing *listing, const struct fleet *fleet);
/* Runs `operation` on the selected devices, and prints their replies. */
[[nodiscard]] enum exit_status listing_run(const struct listing *listing,
                                           const struct arguments *arguments,
                                           const struct device_operation *operation);
/* The same for a command whose operand is [PACKAGE]. The context of `query` is that name, or "". */
[[nodiscard]] enum exit_status listing_run_for_package(const struct listing *listing,
                                                       const struct arguments *arguments,
                                                       operation_function *query);
