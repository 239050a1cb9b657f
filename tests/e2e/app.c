/* A test app that drives libpatchd. Each input line is one call, and produces one line of
 * tab-separated output.
 *
 * usage: app SOCKET PACKAGE DATA_DIR DEVICE_PROTECTED_DIR APK... */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "patchd.h"

static struct patchd_app app;
static struct patchd_run *run;
static struct patchd_error error;

static long parse_number(const char *text, char **rest)
{
    return strtol(text, rest, 10);
}

static double get_microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* start FLAGS TIMEOUT_MS: code, message, microseconds, number, directory, files */
static void start_run(char *arguments)
{
    app.flags = (unsigned)parse_number(arguments, &arguments);
    app.timeout_ms = (int)parse_number(arguments, nullptr);
    double start_us = get_microseconds();
    int code = patchd_start(&app, &run, &error);
    double elapsed_us = get_microseconds() - start_us;
    const struct patchd_patch *patch = run ? patchd_patch(run) : nullptr;
    printf("%d\t%s\t%.0f\t%" PRIu64 "\t%s", code, run ? patchd_note(run) : error.message,
           elapsed_us, patch ? patch->number : 0, patch ? patch->directory : "");
    for (size_t i = 0; patch && i < patch->file_count; i++)
        printf("\t%s", patch->files[i].path);
}

/* report OUTCOME REASON */
static void report_outcome(char *arguments)
{
    enum patchd_outcome outcome = (enum patchd_outcome)parse_number(arguments, &arguments);
    int code = patchd_report(run, outcome, *arguments ? arguments + 1 : nullptr, &error);
    printf("%d\t%s", code, error.message);
}

/* submit TIMEOUT_MS PATH */
static void submit_bundle(char *arguments)
{
    app.timeout_ms = (int)parse_number(arguments, &arguments);
    int fd = open(arguments + 1, O_RDONLY | O_CLOEXEC);
    int code = patchd_submit(&app, fd, &error);
    close(fd);
    printf("%d\t%s", code, error.message);
}

/* wait KNOWN TIMEOUT_MS: code, message, number */
static void wait_for_patch(char *arguments)
{
    uint64_t known = (uint64_t)parse_number(arguments, &arguments);
    uint64_t next;
    int code = patchd_wait(&app, known, (int)parse_number(arguments, nullptr), &next, &error);
    printf("%d\t%s\t%" PRIu64, code, error.message, next);
}

static void run_command(const char *command, char *arguments)
{
    if (strcmp(command, "start") == 0) {
        start_run(arguments);
    } else if (strcmp(command, "report") == 0) {
        report_outcome(arguments);
    } else if (strcmp(command, "submit") == 0) {
        submit_bundle(arguments);
    } else if (strcmp(command, "wait") == 0) {
        wait_for_patch(arguments);
    } else if (strcmp(command, "end-siblings") == 0) {
        printf("%u", patchd_end_siblings(run));
    } else if (strcmp(command, "crash") == 0) {
        patchd_catch_crashes(run);
        abort();
    } else if (strcmp(command, "close") == 0) {
        patchd_close(run);
        run = nullptr;
    } else {
        exit(EXIT_FAILURE);
    }
}

int main(int argc, char **argv)
{
    if (argc < 6)
        return EXIT_FAILURE;
    app = (struct patchd_app){
        .socket = argv[1],
        .package = argv[2],
        .data_dir = argv[3],
        .device_protected_dir = argv[4],
        .apks = (const char *const *)argv + 5,
        .apk_count = (size_t)argc - 5,
    };
    for (char line[4096]; fgets(line, sizeof line, stdin);) {
        line[strcspn(line, "\n")] = 0;
        char *arguments = line;
        const char *command = strsep(&arguments, " ");
        run_command(command, arguments ? arguments : "");
        putchar('\n');
        fflush(stdout);
    }
    /* As on Android, where a process never calls patchd_close. */
    _exit(EXIT_SUCCESS);
}
