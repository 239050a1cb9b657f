/* The PatchStatus rows that Status and Pushed replies contain: one for each patch and user. */
#pragma once

#include "cli/device/listing.h"

/* A view into a reply. */
struct patch_rows {
    Patchd__PatchStatus **rows;
    size_t count;
};

constexpr size_t USER_SUFFIX_SIZE = 32;

extern const struct listing patch_listing;

struct patch_rows patch_status_get_rows(const Patchd__Reply *reply);
/* Returns a Status reply, or nullptr. An empty `package` selects all packages. */
[[nodiscard]] Patchd__Reply *patch_status_query(const struct target *target,
                                                struct ipc_connection *connection,
                                                const char *package, struct error *error);
/* Writes " for user N", or "" if `row` has no user. Returns `suffix`. */
const char *patch_status_format_user(const Patchd__PatchStatus *row, char suffix[USER_SUFFIX_SIZE]);

const char *state_get_name(Patchd__State state);
/* Returns whether `state` is `target_state` or later in the sequence from stored to confirmed. */
bool state_has_reached(Patchd__State state, Patchd__State target_state);
