#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

PRINTF_LIKE(3, 0)
static void format_message(struct error *error, const char *cause, const char *format,
                           va_list arguments)
{
    /* A temporary, because `cause` or an argument may point to error->message. */
    char message[ERROR_MESSAGE_SIZE];
    vsnprintf(message, sizeof message, format, arguments);
    if (*cause)
        text_append(message, sizeof message, ": %s", cause);
    text_make_printable(message);
    memcpy(error->message, message, strlen(message) + 1);
}

void error_set(struct error *error, enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    format_message(error, "", format, arguments);
    va_end(arguments);
    error->code = code;
    error->os_error = 0;
}

void error_set_errno(struct error *error, const char *format, ...)
{
    int os_error = errno;
    va_list arguments;
    va_start(arguments, format);
    format_message(error, strerror(os_error), format, arguments);
    va_end(arguments);
    error->code = ERROR_SYSTEM;
    error->os_error = os_error;
}

void error_prefix(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    format_message(error, error->message, format, arguments);
    va_end(arguments);
}
