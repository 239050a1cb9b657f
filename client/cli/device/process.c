#include "cli/device/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/deadline.h"
#include "base/file.h"

enum stream { STREAM_OUT, STREAM_ERR, STREAM_COUNT };
constexpr int MAX_OUTPUT_SIZE = 16 << 20;

/* Returns 0 or an errno value. */
static int spawn_child(const char *const *argv, const int write_fds[STREAM_COUNT], pid_t *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, write_fds[STREAM_OUT], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, write_fds[STREAM_ERR], STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    /* A separate process group keeps Ctrl-C from killing an adb that is removing a forward. */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    int error_number =
        posix_spawnp(child, argv[0], &actions, &attributes, (char *const *)argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error_number;
}

static bool start_child(const char *const *argv, struct pollfd streams[STREAM_COUNT], pid_t *child,
                        struct error *error)
{
    int write_fds[STREAM_COUNT] = {-1, -1};
    int error_number = 0;
    for (size_t i = 0; i < STREAM_COUNT && !error_number; i++) {
        int pipe_fds[2] = {-1, -1};
        error_number = pipe2(pipe_fds, O_CLOEXEC) ? errno : 0;
        streams[i].fd = pipe_fds[0];
        write_fds[i] = pipe_fds[1];
    }
    if (!error_number)
        error_number = spawn_child(argv, write_fds, child);
    file_close(&write_fds[STREAM_OUT]);
    file_close(&write_fds[STREAM_ERR]);
    errno = error_number;
    return !error_number || FAIL_ERRNO(error, "cannot run %s", argv[0]);
}

static void read_available(int *fd, struct buffer *text)
{
    char bytes[4096];
    ssize_t count = read(*fd, bytes, sizeof bytes);
    if (count > 0)
        buffer_printf(text, "%.*s", (int)count, bytes);
    else if (count == 0 || errno != EINTR)
        file_close(fd);
}

static bool collect_output(const char *name, struct pollfd streams[STREAM_COUNT],
                           struct buffer *outputs[STREAM_COUNT], int64_t deadline,
                           struct error *error)
{
    while (streams[STREAM_OUT].fd >= 0 || streams[STREAM_ERR].fd >= 0) {
        int ready = poll(streams, STREAM_COUNT, deadline_get_remaining(deadline));
        if (!deadline_get_remaining(deadline))
            return FAIL(error, ERROR_TIMEOUT, "%s did not finish in time", name);
        for (size_t i = 0; ready > 0 && i < STREAM_COUNT; i++)
            if (streams[i].revents)
                read_available(&streams[i].fd, outputs[i]);
        if (outputs[STREAM_OUT]->size + outputs[STREAM_ERR]->size > MAX_OUTPUT_SIZE)
            return FAIL(error, ERROR_LIMIT, "%s printed more than %d MiB", name,
                        MAX_OUTPUT_SIZE >> 20);
    }
    return buffer_check(outputs[STREAM_OUT], error) && buffer_check(outputs[STREAM_ERR], error);
}

static bool fail_with_stderr(const char *name, struct buffer *stderr_text, struct error *error)
{
    char *text = (char *)stderr_text->data;
    while (stderr_text->size && strchr("\r\n", text[stderr_text->size - 1]))
        text[--stderr_text->size] = 0;
    for (char *end = text; (end = strpbrk(end, "\r\n"));)
        *end = ' ';
    return FAIL(error, ERROR_REFUSED, "%s failed%s%s", name, *text ? ": " : "", text);
}

bool process_run(const char *const *argv, int64_t deadline, struct buffer *output,
                 struct error *error)
{
    struct pollfd streams[STREAM_COUNT] = {{-1, POLLIN, 0}, {-1, POLLIN, 0}};
    CLEANUP(buffer_free) struct buffer discarded = {};
    CLEANUP(buffer_free) struct buffer stderr_text = {};
    struct buffer *outputs[STREAM_COUNT] = {output ? output : &discarded, &stderr_text};
    for (size_t i = 0; i < STREAM_COUNT; i++)
        buffer_printf(outputs[i], "%s", "");
    pid_t child;
    bool ok = start_child(argv, streams, &child, error);
    if (ok) {
        ok = collect_output(argv[0], streams, outputs, deadline, error);
        if (!ok)
            kill(child, SIGKILL);
        int status = 0;
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
        ok = ok && (status == 0 || fail_with_stderr(argv[0], &stderr_text, error));
    }
    file_close(&streams[STREAM_OUT].fd);
    file_close(&streams[STREAM_ERR].fd);
    return ok;
}
