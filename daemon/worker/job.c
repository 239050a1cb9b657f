#include "worker/job.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "common/definitions.h"
#include "ipc/frame.h"
#include "worker/worker.h"

constexpr int READ_SIZE = 4096;
constexpr int MAX_RESULT_SIZE = 1 << 20;
/* An unused spare worker is killed after this time. */
constexpr int SPARE_TIMEOUT_MS = 250;

struct job {
    struct job_runner *runner;
    struct job_request request; /* zeroed in a spare, and after `done` was called */
    pid_t pid;
    uv_signal_t process; /* closed once the worker has been reaped */
    uv_pipe_t pipe;
    uv_timer_t timer;
    uv_write_t write;
    struct buffer output;
    struct buffer input;
    struct error failure; /* set by the daemon; takes precedence over the worker's result */
    int open_handle_count;
    int signal;
};

static bool has_result(const struct job *job)
{
    return job->input.size >= FRAME_PREFIX_SIZE &&
           load_u32(job->input.data) == job->input.size - FRAME_PREFIX_SIZE;
}

static void finish_job(struct job *job)
{
    static const Patchd__JobResult no_result = PATCHD__JOB_RESULT__INIT;
    struct job_request request = job->request;
    job->request = (struct job_request){};
    Patchd__JobResult *result = nullptr;
    if (has_result(job))
        result = message_parse(
            &patchd__job_result__descriptor,
            (struct span){job->input.data + FRAME_PREFIX_SIZE, load_u32(job->input.data)},
            IGNORE_ERROR);
    struct error *error = &job->failure;
    if (!error->code && !result)
        error_set(error, ERROR_SYSTEM, "the worker ended without an answer (%s)",
                  job->signal ? strsignal(job->signal) : "no signal");
    else if (!error->code && result->error)
        error_set(error, (enum error_code)result->error->code, "%s", result->error->message);
    request.done(request.context, result ? result : &no_result, error->code ? error : nullptr);
    message_free(result);
}

static void on_closed(uv_handle_t *handle)
{
    struct job *job = handle->data;
    if (--job->open_handle_count)
        return;
    if (job->request.done)
        finish_job(job);
    buffer_free(&job->output);
    buffer_free(&job->input);
    free(job);
}

static void close_handle(void *handle)
{
    if (!uv_is_closing(handle))
        uv_close(handle, on_closed);
}

static void clear_spare(struct job *job)
{
    if (job->runner->spare_worker == job)
        job->runner->spare_worker = nullptr;
}

static void kill_worker(struct job *job)
{
    clear_spare(job);
    if (!uv_is_closing((uv_handle_t *)&job->process))
        kill(job->pid, SIGKILL);
    close_handle(&job->pipe);
}

void job_abort(struct job *job, const struct error *error)
{
    if (!job->failure.code)
        job->failure = *error;
    kill_worker(job);
}

void job_stop_spare(struct job_runner *runner)
{
    if (runner->spare_worker)
        kill_worker(runner->spare_worker);
}

static void on_timeout(uv_timer_t *timer)
{
    struct job *job = timer->data;
    struct error error;
    error_set(&error, ERROR_TIMEOUT, "the worker did not finish in %d seconds",
              job->request.timeout_ms / 1000);
    job_abort(job, &error);
}

static void on_child_signal(uv_signal_t *process, int)
{
    struct job *job = process->data;
    int status;
    if (waitpid(job->pid, &status, WNOHANG) != job->pid)
        return;
    job->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    clear_spare(job);
    close_handle(&job->process);
    close_handle(&job->timer);
}

static void on_allocate(uv_handle_t *handle, size_t, uv_buf_t *buffer)
{
    struct job *job = handle->data;
    bool ok = job->input.size < MAX_RESULT_SIZE && buffer_reserve(&job->input, READ_SIZE);
    *buffer = ok ? uv_buf_init((char *)job->input.data + job->input.size, READ_SIZE)
                 : uv_buf_init(nullptr, 0);
}

static void on_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *)
{
    struct job *job = stream->data;
    if (count < 0) {
        clear_spare(job);
        close_handle(&job->pipe);
        return;
    }
    job->input.size += (size_t)count;
    /* Report the result now: process teardown is slow, and the next step need not wait for it. */
    if (job->request.done && has_result(job)) {
        kill_worker(job);
        finish_job(job);
    }
}

static void send_output(struct job *job);
static struct job *start_worker(struct job_runner *runner, struct error *error);

static void on_written(uv_write_t *write, int status)
{
    struct job *job = write->handle->data;
    /* If the worker stopped reading, its result has the error. */
    if (status || uv_is_closing((uv_handle_t *)&job->pipe))
        return;
    struct error error;
    job->output.size = 0;
    if (job->request.feed && !job->request.feed(job->request.context, &job->output, &error))
        job_abort(job, &error);
    else if (job->output.size)
        send_output(job);
    else if (job->request.needs_spare && !job->runner->spare_worker)
        job->runner->spare_worker = start_worker(job->runner, &error);
}

static void send_output(struct job *job)
{
    uv_buf_t bytes = uv_buf_init((char *)job->output.data, (unsigned)job->output.size);
    struct error error;
    bool ok = buffer_check(&job->output, &error);
    if (ok && uv_write(&job->write, (uv_stream_t *)&job->pipe, &bytes, 1, on_written))
        ok = FAIL(&error, ERROR_SYSTEM, "cannot write to the worker");
    if (!ok)
        job_abort(job, &error);
}

/* Returns an errno, or 0. uv_spawn is unsuitable: its fork blocks the loop for milliseconds. */
static int spawn_process(int socket, pid_t *pid)
{
    char own_pid[16];
    text_format(own_pid, sizeof own_pid, "%d", (int)getpid());
    char *arguments[] = {"patchd", WORKER_OPTION, own_pid, nullptr};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int result = posix_spawn_file_actions_adddup2(&actions, socket, JOB_SOCKET);
    if (!result)
        result = posix_spawn(pid, "/proc/self/exe", &actions, nullptr, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return result;
}

static int spawn_worker(struct job *job)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
        return errno;
    int result = -uv_pipe_open(&job->pipe, sockets[0]);
    if (result)
        close(sockets[0]);
    else
        result = -uv_signal_start(&job->process, on_child_signal, SIGCHLD);
    if (!result)
        result = spawn_process(sockets[1], &job->pid);
    close(sockets[1]);
    return result;
}

static struct job *start_worker(struct job_runner *runner, struct error *error)
{
    struct job *job = calloc(1, sizeof *job);
    if (!job) {
        error_set_errno(error, "cannot start a worker");
        return nullptr;
    }
    job->runner = runner;
    job->open_handle_count = 3;
    job->process.data = job->pipe.data = job->timer.data = job;
    uv_pipe_init(runner->loop, &job->pipe, 0);
    uv_timer_init(runner->loop, &job->timer);
    uv_signal_init(runner->loop, &job->process);
    int result = spawn_worker(job);
    if (result) {
        error_set(error, ERROR_SYSTEM, "cannot start a worker: %s", strerror(result));
        close_handle(&job->process);
        close_handle(&job->pipe);
        close_handle(&job->timer);
        return nullptr;
    }
    uv_timer_start(&job->timer, on_timeout, SPARE_TIMEOUT_MS, 0);
    uv_read_start((uv_stream_t *)&job->pipe, on_allocate, on_read);
    return job;
}

struct job *job_start(struct job_runner *runner, const struct job_request *request,
                      struct error *error)
{
    struct job *job = runner->spare_worker ? runner->spare_worker : start_worker(runner, error);
    if (!job)
        return nullptr;
    clear_spare(job);
    job->request = *request;
    uv_timer_start(&job->timer, on_timeout, (uint64_t)request->timeout_ms, 0);
    frame_append(&job->output, request->job);
    send_output(job);
    return job;
}
