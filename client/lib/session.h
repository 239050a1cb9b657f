/* libpatchd's authenticated connection to the daemon, and its public result codes. */
#pragma once

#include "ipc/connection.h"
#include "patchd.h"

/* Connects, requires the peer's uid to be root or system, and completes the handshake. ipc_close
 * must follow, even on failure. */
NODISCARD bool session_open(struct ipc_connection *connection, const char *socket, int64_t deadline,
                            struct error *error);
/* The same without ipc_receive_welcome, so that the caller can work while the daemon replies. */
NODISCARD bool session_begin(struct ipc_connection *connection, const char *socket,
                             int64_t deadline, struct error *error);

/* Returns PATCHD_OK if `ok`, or else the code of `error`. `out`, unless NULL, gets the message. */
int session_convert_result(bool ok, const struct error *error, struct patchd_error *out);

/* Fills in `out` for a required argument or field `name` that is NULL, and returns the code. */
int session_reject_null(const char *name, struct patchd_error *out);

static inline int session_get_timeout(int timeout_ms, int default_ms)
{
    return timeout_ms > 0 ? timeout_ms : default_ms;
}
