#include <fcntl.h>
#include <linux/sched.h>
#include <linux/sched/types.h>
#include <malloc.h>
#include <signal.h>
#include <sodium.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"
#include "common/log.h"
#include "reconcile/reconcile.h"
#include "server/listener.h"
#include "server/requests/requests.h"
#include "worker/worker.h"

constexpr int DESCRIPTOR_LIMIT = 8192;
constexpr int TIME_SLICE_NS = 200000;

static void reserve_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit))
        return;
    rlim_t target = limit.rlim_max < DESCRIPTOR_LIMIT ? limit.rlim_max : DESCRIPTOR_LIMIT;
    if (limit.rlim_cur < target)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){target, limit.rlim_max});
    /* Grow the descriptor table now: with threads, each growth stalls the loop for about 10 ms. */
    close(fcntl(STDERR_FILENO, F_DUPFD, (int)target - 1));
}

/* Since Linux 6.12, a short time slice lets the loop preempt busy workers when it wakes, without a
 * larger CPU share. Older kernels ignore it. */
static void request_short_time_slice(void)
{
    struct sched_attr attributes = {};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0))
        return;
    attributes.sched_flags = SCHED_FLAG_RESET_ON_FORK;
    attributes.sched_runtime = TIME_SLICE_NS;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

/* For the daemon and each worker, before any thread starts. */
static void set_process_defaults(void)
{
    /* Exceeding a file size limit must be an error, not a fatal signal. */
    signal(SIGXFSZ, SIG_IGN);
    /* Per-thread arenas would retain freed memory, even after malloc_trim. */
    mallopt(M_ARENA_MAX, 1);
}

/* For the daemon only, on the loop's thread, before any other thread starts. */
static void configure_daemon_process(void)
{
    signal(SIGPIPE, SIG_IGN);
    umask(022);
    reserve_descriptors();
    request_short_time_slice();
}

static bool init_daemon(struct daemon *daemon, struct listener *listener, struct error *error)
{
    struct settings *settings = &daemon->settings;
    if (settings->direct && geteuid() != ROOT_UID)
        return FAIL(error, ERROR_DENIED, "direct mode needs root; use --mode handoff");
    /* The path of --socket is not relative to the sysroot, so bind it before chdir. */
    if (settings->socket && !listener_open(listener, settings->socket, error))
        return false;
    if (chdir(settings->sysroot))
        return FAIL_ERRNO(error, "cannot enter the sysroot %s", settings->sysroot);
    if (!settings->socket && !listener_open(listener, nullptr, error))
        return false;
    settings_read_properties(settings);
    if (access(STORE_DIRECTORY, F_OK)) {
        mkdir("data", 0771);
        mkdir("data/misc", 0771);
        mkdir(STORE_DIRECTORY, 0700);
    }
    umask(077);
    daemon->store = store_open(STORE_DIRECTORY, error);
    return daemon->store != nullptr;
}

static void on_signal(uv_signal_t *handle, int)
{
    uv_stop(handle->loop);
}

static bool run_daemon(struct daemon *daemon, int socket, struct error *error)
{
    int result = uv_loop_init(&daemon->loop);
    if (result)
        return FAIL(error, ERROR_SYSTEM, "cannot start the event loop: %s", uv_strerror(result));
    static const int stop_signals[] = {SIGTERM, SIGINT};
    uv_signal_t signals[COUNT_OF(stop_signals)];
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        uv_signal_init(&daemon->loop, &signals[i]);
        uv_signal_start(&signals[i], on_signal, stop_signals[i]);
    }
    store_start_thread(daemon->store, &daemon->loop);
    struct server server = {.daemon = daemon, .callbacks = &request_callbacks};
    if (!reconcile_start(daemon, error) || !server_start(&server, socket, error))
        return false;
    log_info("release " PATCHD_RELEASE " is ready, in %s mode",
             daemon->settings.direct ? "direct" : "handoff");
    uv_run(&daemon->loop, UV_RUN_DEFAULT);

    server_stop(&server);
    reconcile_stop(daemon);
    store_stop_thread(daemon->store);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        uv_close((uv_handle_t *)&signals[i], nullptr);
    uv_run(&daemon->loop, UV_RUN_DEFAULT);
    reconcile_free(daemon);
    uv_loop_close(&daemon->loop);
    *error = daemon->fatal_error;
    return !daemon->fatal_error.code;
}

int main(int argc, char **argv)
{
    static struct daemon daemon;
    if (sodium_init() < 0) {
        log_warning("cannot start libsodium");
        return EXIT_FAILURE;
    }
    set_process_defaults();
    if (argc == 3 && text_equal(argv[1], WORKER_OPTION))
        worker_main(argv[2]);
    settings_parse_options(&daemon.settings, argc, argv);
    configure_daemon_process();

    struct error error;
    struct listener listener = {-1, -1, nullptr};
    bool ok =
        init_daemon(&daemon, &listener, &error) && run_daemon(&daemon, listener.socket, &error);
    if (!ok)
        log_warning("%s", error.message);
    listener_remove(&listener);
    store_close(daemon.store);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
