/* Constants that all layers use. Device paths are relative: the daemon runs in the sysroot. */
#pragma once

#include "base/error.h"
#include "base/span.h"

#define STORE_DIRECTORY "data/misc/patchd"

/* An `error` argument for a call whose failure needs no message. */
#define IGNORE_ERROR (&(struct error){})

constexpr int ROOT_UID = 0;
constexpr int SYSTEM_UID = 1000;
constexpr int SHELL_UID = 2000;
constexpr int DEVICE_PATH_SIZE = 512;
