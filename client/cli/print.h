/* patchctl's output. Results go to stdout, which main checks for write errors before it exits;
 * diagnostics go to stderr. Every function here sanitizes its text with text_make_printable, so
 * the arguments may come from a device or an untrusted file. */
#pragma once

#include <jansson.h>
#include <stdarg.h>

#include "cli/memory.h"

/* Prints one line to stdout. */
void print_line(const char *format, ...) PRINTF_LIKE(1, 2);
/* Prints "patchctl: <text>" to stderr. */
void print_note(const char *format, ...) PRINTF_LIKE(1, 2);
/* Prints the error's message with print_note. Returns EXIT_FAILED. */
enum exit_status print_failure(const struct error *error);
/* Prints `document` to stdout and releases it. */
void print_json(json_t *document);

/* Returns a new JSON string. `text` need not be valid UTF-8. */
json_t *json_from_text(const char *text);
/* These return a string that the caller frees. */
[[gnu::returns_nonnull]] char *format_printable(const char *format, ...) PRINTF_LIKE(1, 2);
[[gnu::returns_nonnull]] char *vformat_printable(const char *format, va_list values)
    PRINTF_LIKE(1, 0);
