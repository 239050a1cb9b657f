/* Diagnostic output, to stderr and logcat. */
#pragma once

#include "base/error.h"

enum log_priority { PRIORITY_INFO = 4, PRIORITY_WARNING = 5 }; /* as in liblog */

void log_write(enum log_priority priority, const char *format, ...) PRINTF_LIKE(2, 3);
#define log_info(...) log_write(PRIORITY_INFO, __VA_ARGS__)
#define log_warning(...) log_write(PRIORITY_WARNING, __VA_ARGS__)
