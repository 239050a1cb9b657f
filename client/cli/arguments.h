/* Parses a command line against a command's flag lists. Flags are looked up by long name. */
#pragma once

#include "base/array.h"
#include "cli/command.h"

struct parsed_flag {
    const struct flag *flag;
    const char *value;
    uint64_t number; /* set if the flag is numeric */
};

struct arguments {
    const struct command *command;
    ARRAY_OF(struct parsed_flag) flags; /* in command-line order */
    char **operands;                    /* terminated by nullptr */
    size_t operand_count;
    bool is_help_requested;
};

/* Prints any usage error. Call arguments_free afterwards, also on failure. */
[[nodiscard]] enum exit_status arguments_parse(const struct command *command, int argc, char **argv,
                                               struct arguments *arguments);
/* Returns the index of the first argument that is neither one of `flags` nor a value of one. */
int arguments_skip_flags(const struct flag *flags, int argc, char **argv);
void arguments_free(struct arguments *arguments);

bool flag_is_set(const struct arguments *arguments, const char *name);
/* Returns the flag's value, or nullptr if the flag is absent. */
const char *flag_get_text(const struct arguments *arguments, const char *name);
/* Returns the value of occurrence `index` of a repeatable flag, or nullptr past the last. */
const char *flag_get_text_at(const struct arguments *arguments, const char *name, size_t index);
uint64_t flag_get_number(const struct arguments *arguments, const char *name, uint64_t fallback);

/* Prints the message and the command's usage line to stderr. Returns EXIT_USAGE. */
enum exit_status fail_usage(const struct arguments *arguments, const char *format, ...)
    PRINTF_LIKE(2, 3);
/* Reports a usage error unless `package` is nullptr or a valid package name. */
[[nodiscard]] enum exit_status check_package_name(const struct arguments *arguments,
                                                  const char *package);
