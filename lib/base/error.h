/* The error convention: a function that can fail returns false and fills in a struct error, whose
 * message names the object, the cause and any remedy. */
#pragma once

#include <stdbool.h>

/* The values are part of the protocol, and are libpatchd's result codes. */
enum error_code {
    ERROR_NONE = 0,
    ERROR_SYSTEM = 1,      /* a system call or an allocation failed; may be transient */
    ERROR_MALFORMED = 2,   /* the input violates its format */
    ERROR_UNSUPPORTED = 3, /* well formed, but not supported by this release */
    ERROR_LIMIT = 4,       /* exceeds a documented limit */
    ERROR_UNTRUSTED = 5,   /* the signature, its key or a signed hash fails verification */
    ERROR_DENIED = 6,      /* the peer lacks permission */
    ERROR_WRONG_BASE = 7,  /* made for another build or device */
    ERROR_REFUSED = 8,     /* valid, but unsafe or in conflict with the stored state */
    ERROR_NOT_FOUND = 9,
    ERROR_TIMEOUT = 10,
    ERROR_UNREACHABLE = 11, /* the daemon is not running, or closed the connection */
};

enum { ERROR_MESSAGE_SIZE = 768 };

struct error {
    enum error_code code;
    int os_error;                     /* errno, or 0 */
    char message[ERROR_MESSAGE_SIZE]; /* always printable UTF-8, for any arguments */
};

/* Calls `function` with the variable's address when it goes out of scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))
/* [[nodiscard]], for the headers that are also compiled as C11. */
#if __STDC_VERSION__ >= 202311L
#define NODISCARD [[nodiscard]]
#else
#define NODISCARD
#endif

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

void error_set(struct error *error, enum error_code code, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Sets ERROR_SYSTEM and os_error, and appends strerror(errno) to the message. */
void error_set_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
/* Changes the message to "<formatted text>: <message>". */
void error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Whether the cause may be transient, so that a retry can succeed. */
static inline bool error_may_pass(const struct error *error)
{
    return error->code == ERROR_SYSTEM || error->code == ERROR_TIMEOUT;
}

/* For `return FAIL(...)`. Macros, so that static analysis sees the false. */
#define FAIL(...) (error_set(__VA_ARGS__), false)
#define FAIL_ERRNO(...) (error_set_errno(__VA_ARGS__), false)
#define FAIL_IN(...) (error_prefix(__VA_ARGS__), false)
#define FAIL_MEMORY(error) FAIL(error, ERROR_SYSTEM, "out of memory")
