#include "server/server.h"

#include <inttypes.h>
#include <malloc.h>

#include "ipc/frame.h"

constexpr int IDLE_TIMEOUT_MS = 30000;
constexpr int DRAIN_TIMEOUT_MS = 5000;
constexpr int CONNECTIONS_PER_APP = 32;
constexpr int MAX_APP_CONNECTIONS = 2048;
constexpr int MAX_UNPACKED_SIZE = 4 << 20;
constexpr int READ_SIZE = 2048;
constexpr int DRAIN_READ_SIZE = 16384;

struct pending_write {
    uv_write_t request;
    struct buffer frame;
};

static void serve_requests(struct connection *connection);

static uv_stream_t *get_stream(struct connection *connection)
{
    return (uv_stream_t *)&connection->pipe;
}

static int get_socket(const struct connection *connection)
{
    int fd = -1;
    uv_fileno((const uv_handle_t *)&connection->pipe, &fd);
    return fd;
}

static bool is_closing(struct connection *connection)
{
    return uv_is_closing((uv_handle_t *)&connection->pipe);
}

static void release_connection(struct connection *connection)
{
    if (--connection->reference_count)
        return;
    struct server *server = connection->server;
    *connection->link = connection->next;
    if (connection->next)
        connection->next->link = connection->link;
    waiter_detach(&connection->waiter);
    server->callbacks->free_upload(connection);
    buffer_free(&connection->input);
    free(connection);
    if (!server->connections && !server->daemon->job_count)
        malloc_trim(0);
}

static void on_closed(uv_handle_t *handle)
{
    release_connection(handle->data);
}

static void close_connection(struct connection *connection)
{
    if (is_closing(connection))
        return;
    if (!connection->work)
        waiter_detach(&connection->waiter);
    uv_close((uv_handle_t *)&connection->pipe, on_closed);
    uv_close((uv_handle_t *)&connection->timer, on_closed);
}

static void on_written(uv_write_t *request, int status)
{
    struct pending_write *write = (struct pending_write *)request;
    struct connection *connection = request->handle->data;
    buffer_free(&write->frame);
    free(write);
    connection->pending_write_count--;
    if (status)
        close_connection(connection);
    else
        serve_requests(connection);
}

static bool has_queued_output(struct connection *connection)
{
    return uv_stream_get_write_queue_size(get_stream(connection)) > 0;
}

/* Takes ownership of `frame`. */
static void send_bytes(struct connection *connection, struct buffer frame)
{
    /* Output can still be queued only for a watch client that has stopped reading. */
    bool can_send = !frame.failed && !is_closing(connection) && !has_queued_output(connection);
    struct pending_write *write = can_send ? malloc(sizeof *write) : nullptr;
    uv_buf_t bytes = uv_buf_init((char *)frame.data, (unsigned)frame.size);
    if (write && uv_write(&write->request, get_stream(connection), &bytes, 1, on_written) == 0) {
        write->frame = frame;
        connection->pending_write_count++;
        return;
    }
    buffer_free(&frame);
    free(write);
    close_connection(connection);
}

static void send_output(struct connection *connection)
{
    struct buffer output = connection->output;
    connection->output = (struct buffer){};
    if (output.size || output.failed)
        send_bytes(connection, output);
}

void connection_reply(struct connection *connection, Patchd__Reply__BodyCase kind, void *body)
{
    Patchd__Reply reply = PATCHD__REPLY__INIT;
    reply.body_case = kind;
    reply.done = body; /* every member of the union is a pointer to a message */
    frame_append(&connection->output, &reply);
    /* Send the welcome with the next reply: a starting app has pipelined its request. */
    if (connection->has_hello || kind != PATCHD__REPLY__BODY_WELCOME)
        send_output(connection);
}

/* Bypasses libuv, which passes only its own handles. No write is queued during a request. */
void connection_send_fd(struct connection *connection, int fd)
{
    send_output(connection);
    Patchd__Reply reply = PATCHD__REPLY__INIT;
    reply.body_case = PATCHD__REPLY__BODY_DONE;
    reply.done = &(Patchd__Empty)PATCHD__EMPTY__INIT;
    struct buffer frame = {};
    frame_append(&frame, &reply);
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {};
    struct msghdr header = {
        .msg_iov = &(struct iovec){frame.data, frame.size},
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = sizeof control,
    };
    struct cmsghdr *attached = (struct cmsghdr *)control;
    attached->cmsg_level = SOL_SOCKET;
    attached->cmsg_type = SCM_RIGHTS;
    attached->cmsg_len = CMSG_LEN(sizeof fd);
    memcpy(CMSG_DATA(attached), &fd, sizeof fd);
    if (frame.failed || sendmsg(get_socket(connection), &header, MSG_NOSIGNAL | MSG_DONTWAIT) !=
                            (ssize_t)frame.size)
        close_connection(connection);
    /* The empty write defers the next request to a later loop iteration, as other replies do. */
    frame.size = 0;
    send_bytes(connection, frame);
}

static void reply_error(struct connection *connection, const struct error *error)
{
    Patchd__Error message = PATCHD__ERROR__INIT;
    message.code = error->code;
    message.message = (char *)error->message;
    connection_reply(connection, PATCHD__REPLY__BODY_ERROR, &message);
}

static void on_idle_timeout(uv_timer_t *timer)
{
    struct connection *connection = timer->data;
    struct error error;
    error_set(&error, ERROR_TIMEOUT, "no whole request came for %d seconds",
              IDLE_TIMEOUT_MS / 1000);
    if (!connection->is_draining)
        reply_error(connection, &error);
    close_connection(connection);
}

/* Drains the input, since a relay such as adb may drop the reply if its own write fails first. */
void connection_reply_and_close(struct connection *connection, const struct error *error)
{
    reply_error(connection, error);
    connection->is_draining = true;
    if (is_closing(connection))
        return;
    if (!has_queued_output(connection))
        shutdown(get_socket(connection), SHUT_WR);
    uv_timer_start(&connection->timer, on_idle_timeout, DRAIN_TIMEOUT_MS, 0);
}

static void handle_failure(struct connection *connection, const struct error *error)
{
    if (connection->upload) {
        connection->server->callbacks->refuse_upload(connection, error);
        connection_reply_and_close(connection, error);
        return;
    }
    if (error->code == ERROR_DENIED)
        event_log_add(connection->daemon, peer_make_event(&connection->peer, "denied", "", 0), "%s",
                      error->message);
    if (connection->has_hello)
        reply_error(connection, error);
    else
        connection_reply_and_close(connection, error);
}

static bool is_watching(const struct connection *connection)
{
    return connection->on_resume && connection->waiter.condition == WAIT_CHANGES;
}

/* `failure` is the error of the store task, or nullptr. */
static void resume_request(struct connection *connection, const struct error *failure)
{
    continuation *on_resume = connection->on_resume;
    if (!is_watching(connection)) {
        connection->on_resume = nullptr;
        connection->waiter.condition = WAIT_NOTHING;
        if (!is_closing(connection))
            uv_timer_start(&connection->timer, on_idle_timeout, IDLE_TIMEOUT_MS, 0);
    }
    struct error error;
    if (failure || !on_resume(connection, &error))
        handle_failure(connection, failure ? failure : &error);
    serve_requests(connection);
}

static void on_wake(void *context)
{
    struct connection *connection = context;
    if (!connection->work)
        resume_request(connection, nullptr);
}

static bool run_task(struct store *store, void *context, struct error *error)
{
    struct connection *connection = context;
    return connection->work(store, connection->upload, error);
}

static void on_task_done(void *context, const struct error *error)
{
    struct connection *connection = context;
    connection->work = nullptr;
    if (connection->on_resume && (error || connection->waiter.condition == WAIT_NOTHING))
        resume_request(connection, error);
    release_connection(connection);
}

void connection_run_task(struct connection *connection, store_work *work, continuation *on_resume)
{
    connection->on_resume = on_resume;
    connection->work = work;
    connection->reference_count++;
    connection->task =
        (struct store_task){.work = run_task, .done = on_task_done, .context = connection};
    uv_timer_stop(&connection->timer);
    store_submit(connection->daemon->store, &connection->task);
}

static bool sync_store(struct store *store, struct upload *, struct error *error)
{
    return store_sync(store, error);
}

void connection_sync(struct connection *connection)
{
    connection_run_task(connection, sync_store, connection->on_resume);
}

static void on_wait_timeout(uv_timer_t *timer)
{
    on_wake(timer->data);
}

void connection_wait(struct connection *connection, struct package_state *package,
                     enum wait_condition condition, unsigned timeout_ms, continuation *on_resume)
{
    if (is_closing(connection))
        return;
    connection->on_resume = on_resume;
    connection->waiter.wake = on_wake;
    connection->waiter.context = connection;
    waiter_attach(&connection->waiter, package, condition);
    uv_timer_stop(&connection->timer);
    if (timeout_ms)
        uv_timer_start(&connection->timer, on_wait_timeout, min_size(timeout_ms, IDLE_TIMEOUT_MS),
                       0);
    if (condition != WAIT_CHANGES)
        scheduler_run_within(package, 0);
}

/* Returns the size of the first frame with its prefix, or of the prefix if that is incomplete. */
static size_t get_frame_size(const struct buffer *input)
{
    if (input->size < FRAME_PREFIX_SIZE)
        return FRAME_PREFIX_SIZE;
    return FRAME_PREFIX_SIZE + min_size(load_u32(input->data), MAX_REQUEST_SIZE + 1);
}

static bool serve_frame(struct connection *connection)
{
    struct buffer *input = &connection->input;
    size_t size = get_frame_size(input);
    struct error error;
    if (size > FRAME_PREFIX_SIZE + MAX_REQUEST_SIZE) {
        error_set(&error, ERROR_LIMIT, "a request may have %d bytes, and this one claims %" PRIu32,
                  MAX_REQUEST_SIZE, load_u32(input->data));
        connection_reply_and_close(connection, &error);
        return false;
    }
    if (input->size < size)
        return false;
    struct span body = {input->data + FRAME_PREFIX_SIZE, size - FRAME_PREFIX_SIZE};
    Patchd__Request *request =
        message_parse_limited(&patchd__request__descriptor, body, MAX_UNPACKED_SIZE, &error);
    memmove(input->data, input->data + size, input->size - size);
    input->size -= size;
    uv_timer_start(&connection->timer, on_idle_timeout, IDLE_TIMEOUT_MS, 0);
    if (!request)
        connection_reply_and_close(connection, &error);
    else if (!connection->server->callbacks->dispatch_request(connection, request, &error))
        handle_failure(connection, &error);
    message_free(request);
    return true;
}

static void on_allocate(uv_handle_t *handle, size_t, uv_buf_t *buffer)
{
    struct connection *connection = handle->data;
    struct buffer *input = &connection->input;
    size_t expected_size = connection->is_draining ? DRAIN_READ_SIZE : get_frame_size(input);
    size_t extra = expected_size - min_size(expected_size, input->size);
    /* Grow with the bytes received, not with the size that an unverified peer declares. */
    if (!connection->upload && !connection->is_draining)
        extra = min_size(extra, input->size);
    extra = max_size(extra, READ_SIZE);
    *buffer = buffer_reserve(input, extra)
                  ? uv_buf_init((char *)input->data + input->size, (unsigned)extra)
                  : uv_buf_init(nullptr, 0);
}

static void on_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *)
{
    struct connection *connection = stream->data;
    if (count < 0 || (count > 0 && is_watching(connection))) {
        close_connection(connection);
        return;
    }
    connection->input.size += (size_t)count;
    serve_requests(connection);
}

static bool is_ready(struct connection *connection)
{
    return !is_closing(connection) && !connection->is_draining && !connection->on_resume &&
           !connection->pending_write_count;
}

/* Sends at most one reply per loop iteration, however many requests are pipelined, and stops
 * reading while replies are queued. */
static void serve_requests(struct connection *connection)
{
    while (is_ready(connection) && serve_frame(connection))
        continue;
    send_output(connection);
    scheduler_check_store(connection->daemon);
    if (is_closing(connection))
        return;
    if (connection->is_draining)
        connection->input.size = 0;
    bool is_between_requests =
        !connection->on_resume && !connection->input.size && !has_queued_output(connection);
    bool should_read = is_ready(connection) || is_between_requests || connection->is_draining ||
                       is_watching(connection);
    if (should_read && !connection->is_reading)
        uv_read_start(get_stream(connection), on_allocate, on_read);
    else if (!should_read && connection->is_reading)
        uv_read_stop(get_stream(connection));
    connection->is_reading = should_read;
}

static bool check_admission(struct connection *connection, struct error *error)
{
    if (!peer_identify(connection->daemon, get_socket(connection), &connection->peer, error))
        return false;
    size_t app_count = 0;
    size_t peer_count = 0;
    for (auto entry = connection->next; entry; entry = entry->next) {
        bool open = !uv_is_closing((const uv_handle_t *)&entry->pipe);
        app_count += open && !entry->peer.is_operator;
        peer_count += open && entry->peer.uid == connection->peer.uid;
    }
    if (connection->peer.is_operator)
        return true;
    if (peer_count >= CONNECTIONS_PER_APP)
        return FAIL(error, ERROR_LIMIT, "too many connections: a uid may have %d",
                    CONNECTIONS_PER_APP);
    return app_count < MAX_APP_CONNECTIONS ||
           FAIL(error, ERROR_LIMIT, "too many connections: all apps together may have %d",
                MAX_APP_CONNECTIONS);
}

static void accept_connection(uv_check_t *check)
{
    struct server *server = check->data;
    struct daemon *daemon = server->daemon;
    uv_check_stop(check);
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection) {
        /* libuv stops listening until this connection is accepted, so let init restart patchd. */
        error_set_errno(&daemon->fatal_error, "cannot accept a connection");
        uv_stop(&daemon->loop);
        return;
    }
    connection->server = server;
    connection->daemon = daemon;
    connection->next = server->connections;
    connection->link = &server->connections;
    if (connection->next)
        connection->next->link = &connection->next;
    server->connections = connection;
    connection->reference_count = 2;
    connection->pipe.data = connection->timer.data = connection;
    uv_pipe_init(&daemon->loop, &connection->pipe, 0);
    uv_timer_init(&daemon->loop, &connection->timer);
    uv_timer_start(&connection->timer, on_idle_timeout, IDLE_TIMEOUT_MS, 0);
    struct error error;
    if (uv_accept((uv_stream_t *)&server->listener, get_stream(connection))) {
        close_connection(connection);
    } else if (!check_admission(connection, &error)) {
        reply_error(connection, &error);
        close_connection(connection);
    }
    serve_requests(connection);
}

/* Defers the accept: libuv would otherwise keep accepting for as long as a flood lasts. */
static void on_connection(uv_stream_t *listener, int status)
{
    struct server *server = listener->data;
    if (!status)
        uv_check_start(&server->accept_check, accept_connection);
}

bool server_start(struct server *server, int socket, struct error *error)
{
    uv_pipe_init(&server->daemon->loop, &server->listener, 0);
    uv_check_init(&server->daemon->loop, &server->accept_check);
    server->listener.data = server->accept_check.data = server;
    int result = uv_pipe_open(&server->listener, socket);
    if (!result)
        result = uv_listen((uv_stream_t *)&server->listener, SOMAXCONN, on_connection);
    return !result || FAIL(error, ERROR_SYSTEM, "cannot listen: %s", uv_strerror(result));
}

void server_stop(struct server *server)
{
    uv_close((uv_handle_t *)&server->listener, nullptr);
    uv_close((uv_handle_t *)&server->accept_check, nullptr);
    for (auto entry = server->connections; entry; entry = entry->next)
        close_connection(entry);
}
