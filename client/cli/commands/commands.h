/* The subcommands. NAME_command is defined in NAME.c and listed in main.c's command table. */
#pragma once

#include "cli/arguments.h"

extern const struct command keygen_command, pack_command, attach_command, stable_ids_command,
    inspect_command, push_command, status_command, log_command, revoke_command, rollout_command,
    retire_command, disable_command, enable_command, unblock_command, doctor_command;
