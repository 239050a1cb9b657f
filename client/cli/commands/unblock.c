#include "cli/commands/commands.h"
#include "cli/device/control.h"

static enum exit_status run_unblock(const struct arguments *arguments)
{
    return control_run(arguments, PATCHD__CONTROL__ACTION__ACTION_UNBLOCK,
                       "may try its blocked patches again");
}

static const struct flag flags[] = {RESTART_FLAG, {}};

const struct command unblock_command = {
    .name = "unblock",
    .synopsis = "PACKAGE [OPTION...]",
    .summary = "Retry patches that were blocked after app failures",
    .flags = {flags, device_flags},
    .required_operand = "PACKAGE",
    .max_operands = 1,
    .run = run_unblock,
};
