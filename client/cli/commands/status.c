#include "cli/commands/commands.h"
#include "cli/device/patch_status.h"
#include "cli/device/selection.h"

static bool query_status(struct device_session *session, const void *package, struct error *error)
{
    session->reply = patch_status_query(&session->target, &session->connection, package, error);
    return session->reply != nullptr;
}

static enum exit_status run_status(const struct arguments *arguments)
{
    return listing_run_for_package(&patch_listing, arguments, query_status);
}

const struct command status_command = {
    .name = "status",
    .synopsis = "[PACKAGE] [OPTION...]",
    .summary = "Show each patch's state, and why it is not running",
    .details = "A patch goes from stored through ready, staged and loaded to confirmed. Off that\n"
               "path it is superseded, revoked, disabled, blocked or failed.\n",
    .flags = {device_flags},
    .max_operands = 1,
    .run = run_status,
};
