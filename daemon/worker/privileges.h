/* A worker's privileges: access to one app's data directory as root, and dropping root. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Returns a descriptor, or -1. Fails if `uid` does not own the directory. */
[[nodiscard]] int app_data_open(const char *path, uint32_t uid, struct error *error);

/* Gives files that this thread creates from now on the SELinux label of `data_directory`. */
[[nodiscard]] bool app_data_use_label(int data_directory, struct error *error);

/* Until app_data_leave, this thread accesses and creates files as `uid`. The app still cannot
 * signal or trace it. Call app_data_leave after a failure too. */
[[nodiscard]] bool app_data_enter(int data_directory, uint32_t uid, struct error *error);
[[nodiscard]] bool app_data_leave(int data_directory, struct error *error);

/* Switches to `uid` if running as root. In both cases the process can no longer be traced or gain
 * privileges, and is killed when the daemon exits. */
[[nodiscard]] bool privileges_drop(uint32_t uid, struct error *error);
