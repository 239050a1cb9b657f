/* The definition of a subcommand. Its flag lists drive both argument parsing and --help. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum exit_status { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };

/* A flag list is terminated by {}. */
struct flag {
    const char *name;
    const char *value; /* the value's placeholder in --help, or nullptr if the flag takes none */
    const char *help;
    char letter; /* the short option, or 0 */
    bool required;
    bool repeatable;
    uint64_t min, max; /* if max is not 0, the value must be a number in this range */
};

constexpr size_t MAX_FLAG_LISTS = 3;

struct arguments;

struct command {
    const char *name;
    const char *synopsis;     /* follows the name in the usage line */
    const char *summary;      /* one line */
    const char *details;      /* newline-terminated text for --help, or nullptr */
    void (*print_appendix)(); /* prints the end of --help, or nullptr */
    const struct flag *flags[MAX_FLAG_LISTS];
    const char *required_operand; /* the first operand's placeholder; nullptr if it is optional */
    size_t max_operands;
    enum exit_status (*run)(const struct arguments *arguments);
};
