/* Runs a child process to completion, without a shell. */
#pragma once

#include "base/buffer.h"

/* Appends the child's stdout to `output`, which may be nullptr; a NUL follows it, outside `size`.
 * A nonzero exit status is ERROR_REFUSED, with the child's stderr in the message. Kills the child
 * at `deadline`. */
[[nodiscard]] bool process_run(const char *const *argv, int64_t deadline, struct buffer *output,
                               struct error *error);
