#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cli/commands/commands.h"
#include "cli/device/change.h"
#include "cli/device/selection.h"
#include "cli/device/upload.h"
#include "cli/print.h"

static bool open_bundle(const char *path, int *fd, struct error *error)
{
    struct stat status;
    *fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a FIFO must not block */
    if (*fd < 0 || fstat(*fd, &status))
        return FAIL_ERRNO(error, "cannot open %s", path);
    return S_ISREG(status.st_mode) ||
           FAIL(error, ERROR_MALFORMED, "%s is not a regular file", path);
}

static enum exit_status run_push(const struct arguments *arguments)
{
    if (change_check_flags(arguments) != EXIT_DONE)
        return EXIT_USAGE;
    const char *path = arguments->operands[0];
    struct error error;
    CLEANUP(file_close) int fd = -1;
    if (!open_bundle(path, &fd, &error))
        return print_failure(&error);
    return upload_run(arguments, (struct ipc_upload){.fd = fd, .name = path}, false);
}

static const struct flag flags[] = {
    {.name = "hold", .help = "keep it even if its build is not installed yet"},
    RESTART_FLAG,
    {.name = "wait", .value = "STATE", .help = "return only once it is, say, loaded or confirmed"},
    {},
};

const struct command push_command = {
    .name = "push",
    .synopsis = "FILE [OPTION...]",
    .summary = "Send a bundle or a signed command to a device",
    .details = "Returns once the patch is staged or ready. With no device named, it goes to\n"
               "$ANDROID_SERIAL or to the only one attached. An interrupted push resumes.\n",
    .flags = {flags, device_flags},
    .required_operand = "FILE",
    .max_operands = 1,
    .run = run_push,
};
