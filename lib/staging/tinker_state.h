/* The state file of Tinker's loader. Tinker 1.9.14.26 renamed it, and an app's Tinker version is
 * unknown, so patchd writes it under both names. Its contents are untrusted. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/names.h"

enum { TINKER_STATE_NAME_COUNT = 2 };

extern const char *const tinker_state_names[TINKER_STATE_NAME_COUNT];

/* All zeros means that the file does not exist. */
struct tinker_state {
    char old_version[TINKER_VERSION_SIZE]; /* what the main process last loaded */
    char new_version[TINKER_VERSION_SIZE]; /* what it loads next */
    bool removing;                         /* it must remove new_version instead */
    bool protected_app;
};

/* Takes the loader's fcntl lock. Returns a descriptor, or -1. Close it promptly: a starting app
 * waits for the lock with no timeout. */
int tinker_state_lock(int tinker, int64_t deadline, struct error *error);

/* Returns the first valid or missing file that differs from `written`, the state last written to
 * both files; or else `written`. */
struct tinker_state tinker_state_read(int tinker, const struct tinker_state *written);
/* Replaces and syncs each file that differs from `state`. */
NODISCARD bool tinker_state_write(int tinker, const struct tinker_state *state,
                                  struct error *error);
