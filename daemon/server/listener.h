/* The listening socket: a path, an abstract name, or a descriptor inherited from init. */
#pragma once

#include "base/error.h"

struct listener {
    int socket;
    int directory;    /* the base of a relative `path` */
    const char *path; /* unlinked by listener_remove, or nullptr */
};

/* A nullptr `name` selects init's socket if there is one, or else the default path under the
 * working directory. Call listener_remove after a failure too. */
[[nodiscard]] bool listener_open(struct listener *listener, const char *name, struct error *error);
/* Unlinks the socket file. Does not close listener->socket, which the server owns. */
void listener_remove(struct listener *listener);
