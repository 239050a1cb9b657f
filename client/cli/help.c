#include "cli/help.h"

#include <stdio.h>

#include "base/text.h"

void help_print_overview(const struct command_group *groups)
{
    puts("usage: patchctl COMMAND [ARG...]\n"
         "       patchctl COMMAND --help\n"
         "       patchctl --version");
    for (; groups->heading; groups++) {
        printf("\n%s\n", groups->heading);
        for (const struct command *const *command = groups->commands; *command; command++)
            printf("  %-12s%s\n", (*command)->name, (*command)->summary);
    }
    puts("\nExit status: 0 done, 1 refused or failed, 2 usage.");
}

static void print_flag(const struct flag *flag)
{
    char syntax[64] = "    ";
    if (flag->letter)
        text_format(syntax, sizeof syntax, "-%c, ", flag->letter);
    text_append(syntax, sizeof syntax, "--%s %s", flag->name, flag->value ? flag->value : "");
    printf("  %-25s %s\n", syntax, flag->help);
}

void help_print_command(const struct command *command)
{
    printf("usage: patchctl %s %s\n\n%s.\n", command->name, command->synopsis, command->summary);
    if (command->details)
        printf("\n%s", command->details);
    puts("\nOptions:");
    for (size_t list = 0; list < MAX_FLAG_LISTS && command->flags[list]; list++)
        for (const struct flag *flag = command->flags[list]; flag->name; flag++)
            print_flag(flag);
    print_flag(&(struct flag){.name = "help", .letter = 'h', .help = "show this text"});
    if (command->print_appendix)
        command->print_appendix();
}
