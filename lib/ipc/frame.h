/* Length-prefixed protobuf messages on a stream socket. Blocking calls return by their deadline,
 * raise no SIGPIPE, and report a closed connection as ERROR_UNREACHABLE. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "ipc/message.h"

enum {
    PROTOCOL_VERSION = 1,
    FRAME_PREFIX_SIZE = 4,
    MAX_DATA_SIZE = 256 << 10,
    MAX_REQUEST_SIZE = MAX_DATA_SIZE + 1024,
    MAX_REPLY_SIZE = 16 << 20,
};

#define DEFAULT_SOCKET "/dev/socket/patchd"

void frame_append(struct buffer *buffer, const void *message);

bool frame_send(int socket, const void *message, int64_t deadline, struct error *error);
/* Returns a message for message_free, or NULL. Unless `passed_fd` is NULL, it is set to the
 * descriptor that was attached to the frame, or -1. */
void *frame_receive(int socket, const ProtobufCMessageDescriptor *type, int *passed_fd,
                    int64_t deadline, struct error *error);

/* Receives exactly `size` unframed bytes, with no timeout. */
bool frame_receive_raw(int socket, void *destination, size_t size, struct error *error);

/* `name` is a path, or @NAME for the abstract namespace. */
bool frame_parse_address(const char *name, struct sockaddr_un *address, socklen_t *size,
                         struct error *error);
