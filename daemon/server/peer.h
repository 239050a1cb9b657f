/* Authenticates and authorizes the client of a connection. */
#pragma once

#include "reconcile/event_log.h"

struct peer {
    uint32_t uid;
    bool is_operator;
};

[[nodiscard]] bool peer_identify(const struct daemon *daemon, int socket, struct peer *peer,
                                 struct error *error);
/* Whether the package runs under the peer's uid. */
bool peer_owns_package(const struct daemon *daemon, const struct peer *peer, const char *package);
/* Validates the name. Operators may access any package, and other peers only their own. */
[[nodiscard]] bool peer_check_package(const struct daemon *daemon, const struct peer *peer,
                                      const char *package, struct error *error);
[[nodiscard]] bool peer_check_operator(const struct peer *peer, struct error *error);

static inline uint32_t peer_get_user(const struct peer *peer)
{
    return peer->uid / UIDS_PER_USER;
}

static inline struct event peer_make_event(const struct peer *peer, const char *name,
                                           const char *package, uint64_t number)
{
    return (struct event){name, package, number, peer->uid, peer->is_operator};
}

/* Returns the type in a context such as u:r:shell:s0, or nullptr. Modifies `context`. */
const char *selinux_parse_domain(char *context);
