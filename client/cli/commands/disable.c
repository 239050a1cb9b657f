#include "cli/commands/commands.h"
#include "cli/device/control.h"

static enum exit_status run_disable(const struct arguments *arguments)
{
    return control_run(arguments, PATCHD__CONTROL__ACTION__ACTION_DISABLE,
                       "runs its installed code from its next cold start");
}

static const struct flag flags[] = {
    {.name = "hold", .help = "disable it even if no chosen device has the package"},
    RESTART_FLAG,
    {},
};

const struct command disable_command = {
    .name = "disable",
    .synopsis = "PACKAGE [OPTION...]",
    .summary = "Return an app to its installed code, without a key",
    .flags = {flags, device_flags},
    .required_operand = "PACKAGE",
    .max_operands = 1,
    .run = run_disable,
};
