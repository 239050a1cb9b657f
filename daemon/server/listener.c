#include "server/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "ipc/frame.h"

#define INIT_VARIABLE "ANDROID_SOCKET_patchd"

static bool use_init_socket(struct listener *listener, const char *number, struct error *error)
{
    uint64_t fd;
    if (!text_to_number(number, INT_MAX, &fd) || fcntl((int)fd, F_SETFD, FD_CLOEXEC))
        return FAIL(error, ERROR_MALFORMED, INIT_VARIABLE " is '%s', which is no open descriptor",
                    number);
    listener->socket = (int)fd;
    return true;
}

/* Whether `address` is a socket file without a listener, as a killed daemon leaves behind. */
static bool is_stale(const struct sockaddr_un *address, socklen_t size)
{
    struct stat status;
    if (!address->sun_path[0] || lstat(address->sun_path, &status) || !S_ISSOCK(status.st_mode))
        return false;
    CLEANUP(file_close) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return fd >= 0 && connect(fd, (const struct sockaddr *)address, size) && errno == ECONNREFUSED;
}

static bool bind_name(struct listener *listener, const char *name, struct error *error)
{
    struct sockaddr_un address;
    socklen_t size;
    if (!frame_parse_address(name, &address, &size, error))
        return false;
    if (is_stale(&address, size))
        unlink(name);
    listener->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    /* Mode 0666: any app may connect, and SO_PEERCRED identifies it. */
    mode_t mask = umask(0111);
    bool ok = listener->socket >= 0 &&
              bind(listener->socket, (const struct sockaddr *)&address, size) == 0;
    umask(mask);
    if (!ok)
        return FAIL_ERRNO(error, "cannot listen on %s", name);
    if (*name != '@') {
        listener->directory = open(".", O_PATH | O_CLOEXEC);
        listener->path = name;
    }
    return true;
}

bool listener_open(struct listener *listener, const char *name, struct error *error)
{
    *listener = (struct listener){-1, -1, nullptr};
    const char *from_init = name ? nullptr : getenv(INIT_VARIABLE);
    if (!name && !from_init) {
        mkdir("dev", 0755);
        mkdir("dev/socket", 0755);
        name = &DEFAULT_SOCKET[1];
    }
    bool ok =
        from_init ? use_init_socket(listener, from_init, error) : bind_name(listener, name, error);
    /* init binds, but does not listen. */
    return ok && (listen(listener->socket, SOMAXCONN) == 0 || FAIL_ERRNO(error, "cannot listen"));
}

void listener_remove(struct listener *listener)
{
    if (listener->path)
        unlinkat(listener->directory, listener->path, 0);
    file_close(&listener->directory);
}
