/* Connects to one device's daemon over any transport. Errors name the component that failed. */
#pragma once

#include "ipc/connection.h"

enum transport { TRANSPORT_SOCKET, TRANSPORT_PORT, TRANSPORT_ADB };

struct target {
    enum transport transport;
    char *name; /* the socket path, tcp:PORT, or the serial */
    uint16_t port;
    int timeout_ms; /* --timeout, or 0 */
};

/* Default timeouts: for a request that the daemon answers at once, and one that may rebuild. */
constexpr int SHORT_TIMEOUT_MS = 15 * 1000;
constexpr int LONG_TIMEOUT_MS = 180 * 1000;

/* A pointer to a temporary request. `body` is the designated initializer that matches `kind`. */
#define REQUEST(kind, body)                                                                        \
    (&(Patchd__Request){                                                                           \
        .base = PROTOBUF_C_MESSAGE_INIT(&patchd__request__descriptor), .body_case = (kind), body})

/* Returns --timeout in ms if it is set, and otherwise `default_ms`. */
int target_get_timeout(const struct target *target, int default_ms);
/* Connects and performs the handshake. Call ipc_close afterwards, also on failure. */
[[nodiscard]] bool target_connect(const struct target *target, struct ipc_connection *connection,
                                  struct error *error);
/* These return a reply for message_free, or nullptr. */
[[nodiscard]] Patchd__Reply *target_call(const struct target *target,
                                         struct ipc_connection *connection,
                                         const Patchd__Request *request,
                                         Patchd__Reply__BodyCase expected, int default_ms,
                                         struct error *error);
[[nodiscard]] Patchd__Reply *target_query_findings(const struct target *target,
                                                   struct ipc_connection *connection,
                                                   struct error *error);
/* If `error` is a closed connection or a timeout, rewrites it to name the cause. Returns false. */
bool target_explain_error(const struct target *target, struct error *error);
/* Like process_run, but on the device. Without adb, it runs `argv` on the local machine. */
[[nodiscard]] bool target_run_process(const struct target *target, const char *const *argv,
                                      struct buffer *output, struct error *error);
