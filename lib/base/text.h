/* Functions on NUL-terminated strings. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/span.h"

/* Replaces control characters, direction overrides and bytes that are not UTF-8 with '?'. */
void text_make_printable(char *text);

/* Both format into `text`, and return false if the result was truncated to `capacity`. */
bool text_format(char *text, size_t capacity, const char *format, ...) PRINTF_LIKE(3, 4);
bool text_append(char *text, size_t capacity, const char *format, ...) PRINTF_LIKE(3, 4);

bool text_equal(const char *a, const char *b);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Parses decimal digits. Fails on a sign, a space, a suffix or a value above `max`. */
bool text_to_number(const char *text, uint64_t max, uint64_t *number);

/* Returns `contents` without a leading UTF-8 byte-order mark, which Windows editors write. */
struct span text_without_bom(struct span contents);
