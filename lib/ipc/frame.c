#include "ipc/frame.h"

#include <errno.h>
#include <poll.h>

#include "base/deadline.h"
#include "base/file.h"

void frame_append(struct buffer *buffer, const void *message)
{
    buffer_u32(buffer, (uint32_t)protobuf_c_message_get_packed_size(message));
    message_append(buffer, message);
}

/* Handles a send or receive whose `result` is 0 or -1. Returns true if the caller should retry. */
static bool wait_to_retry(int socket, short event, ssize_t result, int64_t deadline,
                          struct error *error)
{
    if (result == 0 || errno == EPIPE || errno == ECONNRESET)
        return FAIL(error, ERROR_UNREACHABLE, "the connection was closed");
    if (errno != EAGAIN && errno != EINTR)
        return FAIL_ERRNO(error, "the connection failed");
    struct pollfd poll_fd = {.fd = socket, .events = event};
    int remaining = deadline_get_remaining(deadline);
    if (!remaining || poll(&poll_fd, 1, remaining) == 0)
        return FAIL(error, ERROR_TIMEOUT, "no answer came in time");
    return true;
}

bool frame_send(int socket, const void *message, int64_t deadline, struct error *error)
{
    CLEANUP(buffer_free) struct buffer frame = {0};
    frame_append(&frame, message);
    for (size_t done = 0; !frame.failed && done < frame.size;) {
        ssize_t count =
            send(socket, frame.data + done, frame.size - done, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (count > 0)
            done += (size_t)count;
        else if (!wait_to_retry(socket, POLLOUT, count, deadline, error))
            return false;
    }
    return buffer_check(&frame, error);
}

static bool receive_exactly(int socket, struct iovec destination, int *passed_fd, int64_t deadline,
                            struct error *error)
{
    while (destination.iov_len) {
        _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
        struct msghdr header = {.msg_iov = &destination, .msg_iovlen = 1};
        if (passed_fd && *passed_fd < 0) {
            header.msg_control = control;
            header.msg_controllen = CMSG_LEN(sizeof(int));
        }
        ssize_t count = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (count <= 0) {
            if (!wait_to_retry(socket, POLLIN, count, deadline, error))
                return false;
            continue;
        }
        const struct cmsghdr *control_message = CMSG_FIRSTHDR(&header);
        if (passed_fd && control_message && control_message->cmsg_type == SCM_RIGHTS &&
            control_message->cmsg_len == CMSG_LEN(sizeof(int)))
            memcpy(passed_fd, CMSG_DATA(control_message), sizeof(int));
        destination.iov_base = (uint8_t *)destination.iov_base + count;
        destination.iov_len -= (size_t)count;
    }
    return true;
}

bool frame_receive_raw(int socket, void *destination, size_t size, struct error *error)
{
    return receive_exactly(socket, (struct iovec){destination, size}, NULL, NO_DEADLINE, error);
}

static bool receive_body(int socket, struct buffer *body, int *passed_fd, int64_t deadline,
                         struct error *error)
{
    uint8_t prefix[FRAME_PREFIX_SIZE];
    if (!receive_exactly(socket, (struct iovec){prefix, sizeof prefix}, passed_fd, deadline, error))
        return false;
    size_t size = load_u32(prefix);
    if (size > MAX_REPLY_SIZE)
        return FAIL(error, ERROR_MALFORMED, "the other side does not speak patchd's protocol");
    if (!buffer_extend(body, size))
        return FAIL_MEMORY(error);
    return receive_exactly(socket, (struct iovec){body->data, size}, NULL, deadline, error);
}

void *frame_receive(int socket, const ProtobufCMessageDescriptor *type, int *passed_fd,
                    int64_t deadline, struct error *error)
{
    if (passed_fd)
        *passed_fd = -1;
    CLEANUP(buffer_free) struct buffer body = {0};
    void *message = NULL;
    if (receive_body(socket, &body, passed_fd, deadline, error))
        message = message_parse(type, buffer_span(&body), error);
    if (!message && passed_fd)
        file_close(passed_fd);
    return message;
}

bool frame_parse_address(const char *name, struct sockaddr_un *address, socklen_t *size,
                         struct error *error)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t length = strlen(name);
    if (length == 0 || length >= sizeof address->sun_path)
        return FAIL(error, ERROR_LIMIT, "a socket's name takes 1 to %zu bytes, and '%s' has %zu",
                    sizeof address->sun_path - 1, name, length);
    memcpy(address->sun_path, name, length);
    bool abstract = name[0] == '@';
    if (abstract)
        address->sun_path[0] = 0;
    *size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length + !abstract);
    return true;
}
