/* Settings from the command line and build.prop. */
#pragma once

#include "common/definitions.h"

constexpr int MAX_ABIS = 8;

struct settings {
    const char *sysroot;
    const char *socket; /* nullptr: init's, or the default path */
    char config[DEVICE_PATH_SIZE / 2];
    bool direct;
    unsigned sdk; /* 0 if unknown */
    char *abis[MAX_ABIS];
    size_t abi_count; /* 0 if unknown */
    char abi_list[128];
    uint64_t quota; /* bytes */
};

/* Exits on --help, --version and usage errors. */
void settings_parse_options(struct settings *settings, int argc, char **argv);
/* Fills in from build.prop what the command line left out. */
void settings_read_properties(struct settings *settings);
/* Writes the path of `name` in the configuration directory to `path`, and returns `path`. */
const char *settings_get_config_path(const struct settings *settings, const char *name,
                                     char path[DEVICE_PATH_SIZE]);
