/* Turns a verified patch and the installed APKs into the files of a patch directory.
 *
 * native.c (patchd's loader) or tinker/rebuild.c (Tinker's loader) converts the patch's recipe into
 * tasks. task_scheduler.c runs them in parallel within a memory budget and checks their hashes, and
 * output_file.c writes the results. */
#pragma once

#include "rebuild/input.h"
#include "record.pb-c.h"

/* Rebuilds the outputs that the device needs and checks them against their signed hashes. Returns
 * their description, to be released with message_free. On failure returns nullptr, and the caller
 * must discard input->files, which may hold unverified bytes. */
[[nodiscard]] Patchd__StagedPatch *rebuild_outputs(const struct rebuild_input *input,
                                                   struct error *error);

/* Payload bytes by the kind of file that they rebuild. The four sum to the payload's size. */
struct payload_sizes {
    uint64_t dex, res, lib, other;
};

[[nodiscard]] bool rebuild_get_payload_sizes(const Patchd__Patch *patch,
                                             struct payload_sizes *sizes, struct error *error);
