/* The steps shared by the commands that modify a device: send the request, check and report its
 * result, then handle --restart and --wait. */
#pragma once

#include "cli/device/fleet.h"
#include "manifest.pb-c.h"

#define RESTART_FLAG {.name = "restart", .help = "restart the app, so that this takes effect now"}

struct change {
    /* Returns a Pushed or a Status reply, or nullptr on failure. */
    Patchd__Reply *(*send)(struct device_session *session, const void *context,
                           struct error *error);
    const void *context;
    /* For a Status reply: */
    const char *package;
    const char *success_message; /* printed after the package name */
    bool requires_enabled;       /* a patch in the disabled state is a failure */
    /* For a Pushed reply: */
    const Patchd__Manifest *manifest; /* of the pushed file, or nullptr if it cannot be parsed */
};

/* Reports the usage errors of change_run, for a command that must detect them earlier. */
[[nodiscard]] enum exit_status change_check_flags(const struct arguments *arguments);
/* Applies `change` to every selected device, and prints the results. */
[[nodiscard]] enum exit_status change_run(const struct arguments *arguments,
                                          const struct change *change);
