/* Prints --help to stdout. The completion scripts parse this output. */
#pragma once

#include "cli/command.h"

/* A section of the overview. A list of groups is terminated by {}. */
struct command_group {
    const char *heading;
    const struct command *const *commands; /* terminated by nullptr */
};

void help_print_overview(const struct command_group *groups);
void help_print_command(const struct command *command);
