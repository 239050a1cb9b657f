#include "ipc/connection.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/time.h>

#include "base/deadline.h"
#include "base/file.h"
#include "ipc/head.h"

bool ipc_connect(struct ipc_connection *connection, const char *name, int64_t deadline,
                 struct error *error)
{
    *connection = (struct ipc_connection){.socket = -1};
    struct sockaddr_un address;
    socklen_t size;
    if (!frame_parse_address(name, &address, &size, error))
        return false;
    connection->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connection->socket < 0)
        return FAIL_ERRNO(error, "cannot make a socket");
    for (;;) {
        /* poll() cannot wait on a Unix socket with a full backlog; connect() obeys SO_SNDTIMEO. */
        int remaining = deadline_get_remaining(deadline);
        struct timeval timeout = {remaining / 1000, remaining % 1000 * 1000 + 1};
        setsockopt(connection->socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
        if (connect(connection->socket, (const struct sockaddr *)&address, size) == 0)
            return true;
        if (errno != EINTR || !remaining)
            break;
    }
    error_set_errno(error, "cannot reach patchd at %s", name);
    error->code = error->os_error == EAGAIN ? ERROR_TIMEOUT : ERROR_UNREACHABLE;
    return false;
}

/* If the daemon has closed the connection, prefers the error reply that it sent before closing. */
static bool send_request(struct ipc_connection *connection, const Patchd__Request *request,
                         int64_t deadline, struct error *error)
{
    if (frame_send(connection->socket, request, deadline, error))
        return true;
    if (error->code == ERROR_UNREACHABLE)
        message_free(
            ipc_receive_reply(connection, PATCHD__REPLY__BODY__NOT_SET, NULL, deadline, error));
    return false;
}

bool ipc_send_hello(struct ipc_connection *connection, int64_t deadline, struct error *error)
{
    Patchd__Hello hello = PATCHD__HELLO__INIT;
    hello.version = PROTOCOL_VERSION;
    Patchd__Request request = PATCHD__REQUEST__INIT;
    request.body_case = PATCHD__REQUEST__BODY_HELLO;
    request.hello = &hello;
    return send_request(connection, &request, deadline, error);
}

bool ipc_receive_welcome(struct ipc_connection *connection, int64_t deadline, struct error *error)
{
    connection->welcome_reply =
        ipc_receive_reply(connection, PATCHD__REPLY__BODY_WELCOME, NULL, deadline, error);
    return connection->welcome_reply != NULL;
}

void ipc_close(struct ipc_connection *connection)
{
    file_close(&connection->socket);
    message_free(connection->welcome_reply);
    connection->welcome_reply = NULL;
}

Patchd__Reply *ipc_receive_reply(struct ipc_connection *connection,
                                 Patchd__Reply__BodyCase expected, int *passed_fd, int64_t deadline,
                                 struct error *error)
{
    Patchd__Reply *reply =
        frame_receive(connection->socket, &patchd__reply__descriptor, passed_fd, deadline, error);
    if (!reply || reply->body_case == expected)
        return reply;
    if (reply->body_case == PATCHD__REPLY__BODY_ERROR && reply->error->code)
        error_set(error, (enum error_code)reply->error->code, "%s", reply->error->message);
    else
        error_set(error, ERROR_MALFORMED, "patchd's reply does not match the request");
    message_free(reply);
    if (passed_fd)
        file_close(passed_fd);
    return NULL;
}

Patchd__Reply *ipc_call(struct ipc_connection *connection, const Patchd__Request *request,
                        Patchd__Reply__BodyCase expected, int64_t deadline, struct error *error)
{
    if (!send_request(connection, request, deadline, error))
        return NULL;
    return ipc_receive_reply(connection, expected, NULL, deadline, error);
}

static int64_t get_request_deadline(const struct ipc_upload *upload)
{
    int64_t stall_deadline = upload->stall_ms ? deadline_create(upload->stall_ms) : NO_DEADLINE;
    return stall_deadline < upload->deadline ? stall_deadline : upload->deadline;
}

static bool get_upload_size(const struct ipc_upload *upload, uint64_t *size, struct error *error)
{
    *size = upload->bytes.size;
    if (upload->bytes.data)
        return true;
    struct stat status;
    if (fstat(upload->fd, &status))
        return FAIL_ERRNO(error, "cannot examine %s", upload->name);
    *size = (uint64_t)status.st_size;
    return S_ISREG(status.st_mode) ||
           FAIL(error, ERROR_MALFORMED, "%s is not a regular file", upload->name);
}

static bool read_upload(const struct ipc_upload *upload, uint64_t offset, uint8_t *destination,
                        size_t size, struct error *error)
{
    if (!upload->bytes.data)
        return file_read_at(upload->fd, offset, destination, size, upload->name, error);
    memcpy(destination, upload->bytes.data + offset, size);
    return true;
}

/* Sends the head, and sets `offset` to where the daemon expects the upload to continue. */
static bool send_head(struct ipc_connection *connection, const struct ipc_upload *upload,
                      uint64_t size, uint8_t *scratch, uint64_t *offset, struct error *error)
{
    struct span start = {scratch, size < HEAD_FIXED_SIZE ? (size_t)size : HEAD_FIXED_SIZE};
    if (!read_upload(upload, 0, scratch, start.size, error))
        return false;
    Patchd__Push push = PATCHD__PUSH__INIT;
    push.head = (ProtobufCBinaryData){head_get_size(start, size), scratch};
    push.size = size;
    push.hold = upload->hold;
    if (!read_upload(upload, 0, scratch, push.head.len, error))
        return false;
    Patchd__Request request = PATCHD__REQUEST__INIT;
    request.body_case = PATCHD__REQUEST__BODY_PUSH;
    request.push = &push;
    AUTO_FREE_MESSAGE Patchd__Reply *reply = ipc_call(
        connection, &request, PATCHD__REPLY__BODY_PROCEED, get_request_deadline(upload), error);
    if (reply)
        *offset = reply->proceed->offset;
    return reply != NULL;
}

static bool send_file(struct ipc_connection *connection, const struct ipc_upload *upload,
                      uint8_t *scratch, struct error *error)
{
    uint64_t size;
    uint64_t offset;
    if (!get_upload_size(upload, &size, error) ||
        !send_head(connection, upload, size, scratch, &offset, error))
        return false;
    Patchd__Request request = PATCHD__REQUEST__INIT;
    request.body_case = PATCHD__REQUEST__BODY_DATA;
    request.data.data = scratch;
    while (offset < size) {
        request.data.len = size - offset < MAX_DATA_SIZE ? (size_t)(size - offset) : MAX_DATA_SIZE;
        if (!read_upload(upload, offset, scratch, request.data.len, error) ||
            !send_request(connection, &request, get_request_deadline(upload), error))
            return false;
        offset += request.data.len;
        if (upload->progress)
            upload->progress(upload->context, offset, size);
    }
    return true;
}

Patchd__Reply *ipc_push(struct ipc_connection *connection, const struct ipc_upload *upload,
                        struct error *error)
{
    _Static_assert(HEAD_FIXED_SIZE + MAX_MANIFEST_SIZE <= MAX_DATA_SIZE, "a head fits in scratch");
    CLEANUP(buffer_free) struct buffer scratch = {0};
    buffer_reserve(&scratch, MAX_DATA_SIZE);
    if (!buffer_check(&scratch, error) || !send_file(connection, upload, scratch.data, error))
        return NULL;
    return ipc_receive_reply(connection, PATCHD__REPLY__BODY_PUSHED, NULL,
                             get_request_deadline(upload), error);
}
