/* Quoting for POSIX shells. */
#pragma once

#include "base/buffer.h"

/* Appends `word` so that a shell parses it as one literal argument. Quotes it only if needed. */
void shell_append_quoted(struct buffer *line, const char *word);
