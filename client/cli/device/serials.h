/* Parses device lists: the output of `adb devices`, and the file that --devices names. */
#pragma once

#include "base/array.h"

/* The prefix of a device's state if the user lacks permission to open its USB port. */
#define NO_PERMISSIONS "no permissions"

struct serial {
    char *name;
    char *state;       /* as `adb devices` prints it; empty if the line has none */
    bool is_duplicate; /* the name occurs on more than one line */
};

/* In input order, with unique names. Initialize it with {}. */
typedef ARRAY_OF(struct serial) serial_list;

/* Parses one serial per line, with an optional state, as `adb devices [-l]` prints them. Skips
 * blank lines, comments and adb's status messages. Modifies `text`. */
[[nodiscard]] bool serials_parse(char *text, serial_list *serials, struct error *error);
[[nodiscard]] bool serials_read(const char *path, serial_list *serials, struct error *error);
struct serial *serials_find(const serial_list *serials, const char *name);
void serials_free(serial_list *serials);
