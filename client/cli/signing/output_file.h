/* Writes output files. A file is either written completely and synced, or left unchanged. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/span.h"

/* Creates or replaces `path`. Fails if it is a key, a zip, an ELF file or not a regular file. */
[[nodiscard]] bool output_file_replace(const char *path, struct span bytes, struct error *error);
/* Fails if `path` exists, even as a dangling symbolic link. */
[[nodiscard]] bool output_file_create(const char *path, struct span bytes, mode_t mode,
                                      struct error *error);
