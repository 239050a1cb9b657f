/* A client's connection to the daemon, shared by libpatchd and patchctl. */
#pragma once

#include "ipc/frame.h"
#include "protocol.pb-c.h"

struct ipc_connection {
    int socket;
    Patchd__Reply *welcome_reply; /* NULL until ipc_receive_welcome succeeds */
};

/* Connects to a path or @NAME. ipc_close is safe afterwards, even on failure. */
NODISCARD bool ipc_connect(struct ipc_connection *connection, const char *name, int64_t deadline,
                           struct error *error);
/* The two steps of the version handshake, on any connected stream socket. */
NODISCARD bool ipc_send_hello(struct ipc_connection *connection, int64_t deadline,
                              struct error *error);
NODISCARD bool ipc_receive_welcome(struct ipc_connection *connection, int64_t deadline,
                                   struct error *error);
void ipc_close(struct ipc_connection *connection);

/* Returns the next reply, for message_free, or NULL unless its type is `expected`. An error reply
 * is copied to `error`. `passed_fd` is as in frame_receive. */
Patchd__Reply *ipc_receive_reply(struct ipc_connection *connection,
                                 Patchd__Reply__BodyCase expected, int *passed_fd, int64_t deadline,
                                 struct error *error);
/* Sends `request`, then calls ipc_receive_reply. */
Patchd__Reply *ipc_call(struct ipc_connection *connection, const Patchd__Request *request,
                        Patchd__Reply__BodyCase expected, int64_t deadline, struct error *error);

struct ipc_upload {
    int fd;            /* a regular file, read by offset */
    struct span bytes; /* sent instead of `fd` if `data` is not NULL */
    const char *name;
    bool hold;
    int64_t deadline;
    int stall_ms; /* the timeout of each request and reply, or 0 for none */
    void (*progress)(void *context, uint64_t sent, uint64_t total); /* may be NULL */
    void *context;
};

/* Uploads a bundle or a signed command, resuming an interrupted upload. Returns the Pushed reply,
 * for message_free, or NULL. */
Patchd__Reply *ipc_push(struct ipc_connection *connection, const struct ipc_upload *upload,
                        struct error *error);
