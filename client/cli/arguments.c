#include "cli/arguments.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/names.h"
#include "base/text.h"
#include "cli/print.h"

constexpr size_t MAX_FLAGS = 32;
constexpr int FIRST_LONG_CODE = 256; /* above every short option */

/* A command's flags, converted to the tables that getopt_long takes. */
struct option_table {
    const struct flag *flags[MAX_FLAGS];
    size_t count;
    struct option options[MAX_FLAGS + 2];
    char short_options[2 * MAX_FLAGS + sizeof ":h"];
};

static void add_option(struct option_table *table, const struct flag *flag)
{
    int code = flag->letter ? flag->letter : FIRST_LONG_CODE + (int)table->count;
    table->options[table->count] =
        (struct option){flag->name, flag->value ? required_argument : no_argument, nullptr, code};
    table->flags[table->count++] = flag;
    if (flag->letter)
        text_append(table->short_options, sizeof table->short_options, "%c%s", flag->letter,
                    flag->value ? ":" : "");
}

static void init_option_table(struct option_table *table, const struct command *command)
{
    *table = (struct option_table){.short_options = ":h"};
    for (size_t list = 0; list < MAX_FLAG_LISTS && command->flags[list]; list++)
        for (const struct flag *flag = command->flags[list]; flag->name; flag++)
            add_option(table, flag);
    table->options[table->count] = (struct option){"help", no_argument, nullptr, 'h'};
}

static const struct flag *find_flag_by_code(const struct option_table *table, int code)
{
    for (size_t i = 0; i < table->count; i++)
        if (table->options[i].val == code)
            return table->flags[i];
    return nullptr;
}

static const struct parsed_flag *find_parsed_flag(const struct arguments *arguments,
                                                  const char *name, size_t index)
{
    FOR_EACH (parsed, &arguments->flags)
        if (text_equal(parsed->flag->name, name) && index-- == 0)
            return parsed;
    return nullptr;
}

static enum exit_status add_parsed_flag(struct arguments *arguments, const struct flag *flag,
                                        const char *value)
{
    struct parsed_flag parsed = {flag, value, 0};
    if (!flag->repeatable && flag_is_set(arguments, flag->name))
        return fail_usage(arguments, "--%s is given twice", flag->name);
    if (flag->value && !*value)
        return fail_usage(arguments, "--%s has an empty %s", flag->name, flag->value);
    if (flag->max &&
        (!text_to_number(value, flag->max, &parsed.number) || parsed.number < flag->min))
        return fail_usage(arguments,
                          "--%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                          flag->name, flag->min, flag->max, value);
    xarray_push(&arguments->flags, parsed);
    return EXIT_DONE;
}

static enum exit_status fail_invalid_option(const struct arguments *arguments,
                                            const struct option_table *table, const char *argument)
{
    const struct flag *flag = find_flag_by_code(table, optopt);
    if (flag && flag->value)
        return fail_usage(arguments, "--%s needs a value: %s", flag->name, flag->value);
    if (flag)
        return fail_usage(arguments, "--%s takes no value", flag->name);
    if (optopt)
        return fail_usage(arguments, "unknown option -%c", optopt);
    return fail_usage(arguments, "unknown option %s", argument);
}

static enum exit_status check_required_arguments(const struct arguments *arguments,
                                                 const struct option_table *table)
{
    const struct command *command = arguments->command;
    for (size_t i = 0; i < table->count; i++)
        if (table->flags[i]->required && !flag_is_set(arguments, table->flags[i]->name))
            return fail_usage(arguments, "--%s is required", table->flags[i]->name);
    if (command->required_operand && !arguments->operand_count)
        return fail_usage(arguments, "missing %s", command->required_operand);
    if (arguments->operand_count > command->max_operands)
        return fail_usage(arguments, "unexpected argument '%s'",
                          arguments->operands[command->max_operands]);
    return EXIT_DONE;
}

enum exit_status arguments_parse(const struct command *command, int argc, char **argv,
                                 struct arguments *arguments)
{
    *arguments = (struct arguments){.command = command};
    struct option_table table;
    init_option_table(&table, command);
    optind = 0;
    for (int code;
         (code = getopt_long(argc, argv, table.short_options, table.options, nullptr)) != -1;) {
        if (code == 'h') {
            arguments->is_help_requested = true;
            return EXIT_DONE;
        }
        const struct flag *flag = find_flag_by_code(&table, code);
        enum exit_status status = flag ? add_parsed_flag(arguments, flag, optarg)
                                       : fail_invalid_option(arguments, &table, argv[optind - 1]);
        if (status != EXIT_DONE)
            return status;
    }
    arguments->operands = argv + optind;
    arguments->operand_count = (size_t)(argc - optind);
    return check_required_arguments(arguments, &table);
}

int arguments_skip_flags(const struct flag *flags, int argc, char **argv)
{
    struct option_table table = {.short_options = "+:"};
    for (; flags->name; flags++)
        add_option(&table, flags);
    int first_other_index = 1;
    optind = 0;
    while (find_flag_by_code(&table,
                             getopt_long(argc, argv, table.short_options, table.options, nullptr)))
        first_other_index = optind;
    return first_other_index;
}

void arguments_free(struct arguments *arguments)
{
    array_free(&arguments->flags);
}

bool flag_is_set(const struct arguments *arguments, const char *name)
{
    return find_parsed_flag(arguments, name, 0) != nullptr;
}

const char *flag_get_text(const struct arguments *arguments, const char *name)
{
    return flag_get_text_at(arguments, name, 0);
}

const char *flag_get_text_at(const struct arguments *arguments, const char *name, size_t index)
{
    const struct parsed_flag *parsed = find_parsed_flag(arguments, name, index);
    return parsed ? parsed->value : nullptr;
}

uint64_t flag_get_number(const struct arguments *arguments, const char *name, uint64_t fallback)
{
    const struct parsed_flag *parsed = find_parsed_flag(arguments, name, 0);
    return parsed ? parsed->number : fallback;
}

enum exit_status fail_usage(const struct arguments *arguments, const char *format, ...)
{
    char message[ERROR_MESSAGE_SIZE];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    const struct command *command = arguments->command;
    print_note("%s", message);
    fprintf(stderr, "usage: patchctl %s %s\nTry 'patchctl %s --help'.\n", command->name,
            command->synopsis, command->name);
    return EXIT_USAGE;
}

enum exit_status check_package_name(const struct arguments *arguments, const char *package)
{
    if (!package || name_is_package(package))
        return EXIT_DONE;
    return fail_usage(arguments, "'%s' is not a package name, such as com.example.mail", package);
}
