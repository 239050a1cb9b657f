/* Reads the password of a secret key. */
#pragma once

#include "base/error.h"

constexpr int PASSWORD_SIZE = 1024; /* with the NUL */

/* Reads the first non-empty line of `path`. If `path` is nullptr, prompts on the terminal, or reads
 * a line from stdin if there is no terminal. */
[[nodiscard]] bool password_read(const char *path, const char *prompt, char password[PASSWORD_SIZE],
                                 struct error *error);
/* Leading or trailing whitespace is part of the password, as in minisign, but usually a mistake. */
bool password_has_outer_space(const char *password);
