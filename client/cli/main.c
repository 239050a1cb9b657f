/* patchctl's command table and entry point. Each subcommand is defined in commands/NAME.c. */
#include <errno.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/device/selection.h"
#include "cli/help.h"
#include "cli/print.h"

static const struct command_group command_table[] = {
    {"Making patches:",
     (const struct command *const[]){&keygen_command, &pack_command, &attach_command,
                                     &stable_ids_command, &inspect_command, nullptr}},
    {"Managing devices:",
     (const struct command *const[]){&push_command, &status_command, &log_command, &revoke_command,
                                     &rollout_command, &retire_command, &disable_command,
                                     &enable_command, &unblock_command, &doctor_command, nullptr}},
    {},
};

static const struct command *find_command(const char *name)
{
    for (const struct command_group *group = command_table; group->heading; group++)
        for (const struct command *const *command = group->commands; *command; command++)
            if (text_equal((*command)->name, name))
                return *command;
    return nullptr;
}

static enum exit_status run_command(const struct command *command, int argc, char **argv)
{
    CLEANUP(arguments_free) struct arguments arguments = {};
    enum exit_status status = arguments_parse(command, argc, argv, &arguments);
    if (arguments.is_help_requested)
        help_print_command(command);
    else if (status == EXIT_DONE)
        status = command->run(&arguments);
    return status;
}

static enum exit_status dispatch_command(int argc, char **argv)
{
    /* As with adb, the device flags may precede the command name. */
    int name_index = arguments_skip_flags(device_flags, argc, argv);
    const char *name = name_index < argc ? argv[name_index] : "";
    const struct command *command = find_command(name);
    if (command) {
        /* Removes the command name by shifting the arguments before it. */
        memmove(argv + 1, argv, (size_t)name_index * sizeof *argv);
        return run_command(command, argc - 1, argv + 1);
    }
    if (text_equal(name, "--version")) {
        puts("patchctl " PATCHD_RELEASE);
        return EXIT_DONE;
    }
    if (text_equal(name, "--help") || text_equal(name, "-h")) {
        help_print_overview(command_table);
        return EXIT_DONE;
    }
    if (*name)
        print_note("'%s' is not a command: 'patchctl --help' lists them", name);
    else
        print_note("missing COMMAND: 'patchctl --help' lists them");
    return EXIT_USAGE;
}

static void *allocate_for_json(size_t size)
{
    return xcalloc(1, size);
}

int main(int argc, char **argv)
{
    json_set_alloc_funcs(allocate_for_json, free);
    enum exit_status status = dispatch_command(argc, argv);
    if (fflush(stdout) || ferror(stdout)) {
        print_note("cannot write to standard output: %s", strerror(errno));
        return EXIT_FAILED;
    }
    return (int)status;
}
