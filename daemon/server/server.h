/* Accepts connections, parses request frames and sends replies. A connection serves one request at
 * a time. Apps have limits on the number of connections. */
#pragma once

#include "reconcile/scheduler.h"
#include "server/peer.h"

struct connection;
struct upload;
typedef bool continuation(struct connection *connection, struct error *error);
typedef bool request_handler(struct connection *connection, const Patchd__Request *request,
                             struct error *error);
typedef bool store_work(struct store *store, struct upload *upload, struct error *error);

/* Implemented by requests/. refuse_upload is called after a failure during an upload. */
struct server_callbacks {
    request_handler *dispatch_request;
    void (*refuse_upload)(struct connection *connection, const struct error *error);
    void (*free_upload)(struct connection *connection);
};

/* The caller sets the first two fields and zeroes the others. */
struct server {
    struct daemon *daemon;
    const struct server_callbacks *callbacks;
    uv_pipe_t listener;
    uv_check_t accept_check;
    struct connection *connections;
};

struct connection {
    struct connection *next;
    struct connection **link; /* the pointer to this list node */
    struct server *server;
    struct daemon *daemon;
    struct peer peer;
    uv_pipe_t pipe;
    uv_timer_t timer;
    int reference_count; /* two handles, and a running task */
    struct buffer input;
    struct buffer output; /* empty between loop iterations */
    bool has_hello;
    bool is_reading;
    unsigned pending_write_count;
    bool is_draining; /* the last reply was sent; input is discarded */

    struct waiter waiter;
    continuation *on_resume; /* set while a request waits, or watches */
    struct store_task task;
    store_work *work; /* set until the task is done */
    struct upload *upload;
};

/* Takes ownership of `socket`. */
[[nodiscard]] bool server_start(struct server *server, int socket, struct error *error);
void server_stop(struct server *server);

/* Replies with `body`, a message of the type that corresponds to `kind`. */
void connection_reply(struct connection *connection, Patchd__Reply__BodyCase kind, void *body);
/* Replies with `done`, and attaches `fd`. */
void connection_send_fd(struct connection *connection, int fd);
/* Replies with `error`, discards further input, and closes when the peer does or on a timeout. */
void connection_reply_and_close(struct connection *connection, const struct error *error);

/* Suspends the request until `condition` holds or, unless it is 0, `timeout_ms` has passed. If
 * `on_resume` fails, its error is the reply. The package stays tracked afterwards. */
void connection_wait(struct connection *connection, struct package_state *package,
                     enum wait_condition condition, unsigned timeout_ms, continuation *on_resume);
/* Suspends the request while the store's thread runs `work`, with exclusive use of the upload. If
 * `work` succeeds, `on_resume` is called even if the peer has disconnected. */
void connection_run_task(struct connection *connection, store_work *work, continuation *on_resume);
/* Call after connection_wait: also delays `on_resume` until the store is synced. */
void connection_sync(struct connection *connection);
