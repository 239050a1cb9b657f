/* Sends a bundle or a signed command to the selected devices, showing progress on a terminal. */
#pragma once

#include "cli/arguments.h"
#include "ipc/connection.h"

/* The caller sets upload.name, and upload.fd or upload.bytes. `is_just_signed` is true for a signed
 * command built from this command line, which must pass precondition_check unless --hold is set. */
[[nodiscard]] enum exit_status upload_run(const struct arguments *arguments,
                                          struct ipc_upload upload, bool is_just_signed);
