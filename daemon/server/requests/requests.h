/* The handlers for protocol.proto's requests. Each replies, suspends the request, or returns false,
 * in which case its error is the reply. */
#pragma once

#include "server/server.h"

/* For struct server. */
extern const struct server_callbacks request_callbacks;

request_handler request_handle_push, request_handle_data;                          /* push.c */
request_handler request_handle_status, request_handle_log, request_handle_watch;   /* status.c */
request_handler request_handle_control;                                            /* control.c */
request_handler request_handle_doctor;                                             /* doctor.c */
request_handler request_handle_start, request_handle_fetch, request_handle_report; /* app.c */

/* Logs why a push failed. */
void upload_refuse(struct connection *connection, const struct error *error);
void upload_free(struct connection *connection);

/* Returns the peer's rows of a package (of all for ""), for message_free, or nullptr. */
[[nodiscard]] Patchd__Status *status_build(struct connection *connection, const char *package,
                                           struct error *error);
/* `failure` is the reply's Status.failure. */
[[nodiscard]] bool status_send_reply(struct connection *connection, const char *package,
                                     const char *failure, struct error *error);
