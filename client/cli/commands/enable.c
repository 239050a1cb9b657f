#include "cli/commands/commands.h"
#include "cli/device/control.h"

static enum exit_status run_enable(const struct arguments *arguments)
{
    return control_run(arguments, PATCHD__CONTROL__ACTION__ACTION_ENABLE, "may run patches again");
}

static const struct flag flags[] = {RESTART_FLAG, {}};

const struct command enable_command = {
    .name = "enable",
    .synopsis = "PACKAGE [OPTION...]",
    .summary = "Undo disable",
    .flags = {flags, device_flags},
    .required_operand = "PACKAGE",
    .max_operands = 1,
    .run = run_enable,
};
