#include "server/peer.h"

#include <inttypes.h>
#include <sys/socket.h>

#include "base/names.h"

#define OPERATOR_DOMAINS_FILE "operator_domains"

constexpr int FIRST_SANDBOX_ID = 20000;
constexpr int LAST_SANDBOX_ID = 29999;
constexpr int FIRST_ISOLATED_ID = 90000;

const char *selinux_parse_domain(char *context)
{
    strsep(&context, ":");
    strsep(&context, ":");
    return strsep(&context, ":\n");
}

/* Apps can share the system uid, so only the SELinux domain identifies a system service. */
static bool has_operator_domain(const struct daemon *daemon, int socket)
{
    char context[256] = "";
    socklen_t size = sizeof context - 1;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERSEC, context, &size))
        return false;
    const char *domain = selinux_parse_domain(context);
    char path[DEVICE_PATH_SIZE];
    return domain && line_reader_find_word(
                         settings_get_config_path(&daemon->settings, OPERATOR_DOMAINS_FILE, path),
                         domain, IGNORE_ERROR);
}

bool peer_identify(const struct daemon *daemon, int socket, struct peer *peer, struct error *error)
{
    struct ucred credentials;
    socklen_t size = sizeof credentials;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size))
        return FAIL_ERRNO(error, "cannot tell who is connecting");
    peer->uid = credentials.uid;
    peer->is_operator = peer->uid == ROOT_UID || peer->uid == SHELL_UID ||
                        (peer->uid == SYSTEM_UID && has_operator_domain(daemon, socket));
    uint32_t app_id = peer->uid % UIDS_PER_USER;
    if (app_id >= FIRST_ISOLATED_ID || (app_id >= FIRST_SANDBOX_ID && app_id <= LAST_SANDBOX_ID))
        return FAIL(error, ERROR_DENIED, "uid %" PRIu32 " is isolated, and may not use patchd",
                    peer->uid);
    return true;
}

bool peer_owns_package(const struct daemon *daemon, const struct peer *peer, const char *package)
{
    const struct listed_package *listed = package_list_find(&daemon->device.packages, package);
    return listed && listed->app_id == peer->uid % UIDS_PER_USER;
}

bool peer_check_package(const struct daemon *daemon, const struct peer *peer, const char *package,
                        struct error *error)
{
    if (!name_is_package(package))
        return FAIL(error, ERROR_MALFORMED, "'%.255s' is not a package name", package);
    /* The message must not reveal whether the package is installed. */
    return peer->is_operator || peer_owns_package(daemon, peer, package) ||
           FAIL(error, ERROR_DENIED,
                "uid %" PRIu32 " is not an operator, and %s is not its package", peer->uid,
                package);
}

bool peer_check_operator(const struct peer *peer, struct error *error)
{
    return peer->is_operator ||
           FAIL(error, ERROR_DENIED,
                "uid %" PRIu32 " may not do this: operators are root, shell, and the system "
                "domains in " OPERATOR_DOMAINS_FILE,
                peer->uid);
}
