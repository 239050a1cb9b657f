/* Checks and preloads those native libraries of a patch that match this process's ABI. */
#pragma once

#include "base/error.h"
#include "patchd.h"

/* The ABI of the patch's libraries for this process, or NULL if it has none. */
const char *libraries_get_abi(const struct patchd_patch *patch);

/* Fails if the process may not execute the libraries, as SELinux forbids for platform-signed apps.
 * Runs none of their code. */
NODISCARD bool libraries_check(const struct patchd_patch *patch, struct error *error);

/* Opens the libraries in dependency order, so that the linker resolves their sonames to them
 * instead of to the installed ones. After a failure none is left open. */
NODISCARD bool libraries_preload(const struct patchd_patch *patch, struct error *error);
