/* The flags and steps shared by revoke, rollout and retire. */
#pragma once

#include "cli/device/selection.h"
#include "cli/signing/signer.h"
#include "format/bundle/bundle.h"

#define OUTPUT_FLAG                                                                                \
    {.name = "output", .letter = 'o', .value = "FILE", .help = "write it to FILE, to push later"}
#define HOLD_FLAG {.name = "hold", .help = "send it even if no chosen device has the patch yet"}
#define PACKAGE_FLAG {.name = "package", .value = "PACKAGE", .help = "the app", .required = true}
#define NUMBER_FLAG                                                                                \
    {.name = "number",                                                                             \
     .value = "N",                                                                                 \
     .help = "the patch's number",                                                                 \
     .required = true,                                                                             \
     .min = 1,                                                                                     \
     .max = MAX_PATCH_NUMBER}

/* Signs `manifest`, then pushes it to the selected devices, or with -o writes it to a file. */
[[nodiscard]] enum exit_status signed_command_run(const struct arguments *arguments,
                                                  const Patchd__Manifest *manifest);
