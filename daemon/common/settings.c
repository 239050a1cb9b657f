#include "common/settings.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "common/line_reader.h"

constexpr int DEFAULT_QUOTA_MIB = 1024;
constexpr int MAX_QUOTA_MIB = 1 << 20;
constexpr int MAX_SDK = 10000;
constexpr int EXIT_USAGE = 2;

static const char usage[] =
    "usage: patchd [OPTION]...\n"
    "Receives signed hot fixes, and stages them for each app's next cold start.\n"
    "\n"
    "  --mode direct|handoff  who writes into an app's directory: patchd, or libpatchd in the app\n"
    "                         (default: direct as root, handoff otherwise)\n"
    "  --socket PATH|@NAME    where to listen (default: init's socket, or /dev/socket/patchd)\n"
    "  --config DIR           holds trusted_keys (default: /system/etc/patchd)\n"
    "  --sdk N                the device's API level (default: from build.prop)\n"
    "  --abis LIST            its ABIs, with commas between them (default: from build.prop)\n"
    "  --quota MIB            the most that stored patches may take (default: 1024)\n"
    "  --sysroot DIR          take DIR for the device's root directory\n"
    "  --help, --version\n";

static bool set_abis(struct settings *settings, const char *list)
{
    settings->abi_count = 0;
    if (!text_format(settings->abi_list, sizeof settings->abi_list, "%s", list))
        return false;
    char *rest = settings->abi_list;
    for (char *abi; (abi = strsep(&rest, ", "));) {
        if (*abi && settings->abi_count == MAX_ABIS)
            return false;
        if (*abi)
            settings->abis[settings->abi_count++] = abi;
    }
    return settings->abi_count > 0;
}

static bool set_sdk(struct settings *settings, const char *text)
{
    uint64_t sdk;
    if (!text_to_number(text, MAX_SDK, &sdk) || !sdk)
        return false;
    settings->sdk = (unsigned)sdk;
    return true;
}

/* Returns nullptr on success, or a description of the expected `value`. */
static const char *apply_option(struct settings *settings, int option, const char *value)
{
    switch (option) {
    case 'r':
        settings->sysroot = value;
        return nullptr;
    case 's':
        settings->socket = value;
        return nullptr;
    case 'c':
        value += strspn(value, "/");
        return text_format(settings->config, sizeof settings->config, "%s", value)
                   ? nullptr
                   : "a shorter path";
    case 'm':
        settings->direct = text_equal(value, "direct");
        return settings->direct || text_equal(value, "handoff") ? nullptr : "direct or handoff";
    case 'k':
        return set_sdk(settings, value) ? nullptr : "an API level, such as 34";
    case 'a':
        return set_abis(settings, value) ? nullptr : "a list such as arm64-v8a,armeabi-v7a";
    default:
        return text_to_number(value, MAX_QUOTA_MIB, &settings->quota) && settings->quota
                   ? nullptr
                   : "a number of MiB";
    }
}

void settings_parse_options(struct settings *settings, int argc, char **argv)
{
    static const struct option options[] = {
        {"sysroot", required_argument, nullptr, 'r'}, {"socket", required_argument, nullptr, 's'},
        {"config", required_argument, nullptr, 'c'},  {"mode", required_argument, nullptr, 'm'},
        {"sdk", required_argument, nullptr, 'k'},     {"abis", required_argument, nullptr, 'a'},
        {"quota", required_argument, nullptr, 'q'},   {"help", no_argument, nullptr, 'h'},
        {"version", no_argument, nullptr, 'V'},       {},
    };
    *settings = (struct settings){
        .sysroot = "/",
        .config = "system/etc/patchd",
        .direct = geteuid() == 0,
        .quota = DEFAULT_QUOTA_MIB,
    };
    for (int option, index; (option = getopt_long(argc, argv, "h", options, &index)) != -1;) {
        if (option == 'h' || option == 'V') {
            fputs(option == 'h' ? usage : "patchd " PATCHD_RELEASE "\n", stdout);
            exit(EXIT_SUCCESS);
        }
        if (option == '?') {
            fputs(usage, stderr);
            exit(EXIT_USAGE);
        }
        const char *expected = apply_option(settings, option, optarg);
        if (expected) {
            fprintf(stderr, "patchd: --%s takes %s, not '%s'\n", options[index].name, expected,
                    optarg);
            exit(EXIT_USAGE);
        }
    }
    if (optind < argc) {
        fprintf(stderr, "patchd: unexpected argument '%s'\n%s", argv[optind], usage);
        exit(EXIT_USAGE);
    }
    settings->quota <<= 20;
}

void settings_read_properties(struct settings *settings)
{
    /* From Android 12 on, the system image may list more ABIs than the hardware has. */
    static const char *const files[] = {"vendor/build.prop", "system/build.prop"};
    for (size_t i = 0; i < COUNT_OF(files) && !(settings->sdk && settings->abi_count); i++) {
        struct line_reader reader;
        for (bool ok = line_reader_open(&reader, files[i], IGNORE_ERROR);
             ok && line_reader_next_line(&reader);) {
            char *value = line_reader_next_word(&reader);
            const char *key = strsep(&value, "=");
            if (value && !settings->sdk && text_equal(key, "ro.build.version.sdk"))
                set_sdk(settings, value);
            if (value && !settings->abi_count && text_ends_with(key, ".product.cpu.abilist"))
                set_abis(settings, value);
        }
        line_reader_close(&reader);
    }
}

const char *settings_get_config_path(const struct settings *settings, const char *name,
                                     char path[DEVICE_PATH_SIZE])
{
    text_format(path, DEVICE_PATH_SIZE, "%s/%s", settings->config, name);
    return path;
}
