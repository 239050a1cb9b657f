#include "cli/device/fleet.h"

#include <pthread.h>
#include <sys/resource.h>

#include "cli/device/selection.h"
#include "cli/print.h"

constexpr size_t THREAD_STACK_SIZE = 512 << 10;

/* The state that fleet_share_lookup shares between the session threads. */
struct fleet_lookup {
    pthread_mutex_t mutex;
    pthread_cond_t finished;
    size_t report_count;
    bool is_found;
};

static bool is_lookup_finished(const struct fleet *fleet)
{
    return fleet->lookup->is_found || fleet->lookup->report_count == fleet->sessions.count;
}

static void report_lookup(struct device_session *session, bool is_found)
{
    struct fleet_lookup *lookup = session->fleet->lookup;
    pthread_mutex_lock(&lookup->mutex);
    lookup->report_count += !session->has_reported_lookup;
    session->has_reported_lookup = true;
    lookup->is_found |= is_found;
    if (is_lookup_finished(session->fleet))
        pthread_cond_broadcast(&lookup->finished);
    pthread_mutex_unlock(&lookup->mutex);
}

bool fleet_share_lookup(struct device_session *session, bool *is_found, struct error *error)
{
    struct fleet_lookup *lookup = session->fleet->lookup;
    report_lookup(session, *is_found);
    pthread_mutex_lock(&lookup->mutex);
    bool has_waited = !is_lookup_finished(session->fleet);
    while (!is_lookup_finished(session->fleet))
        pthread_cond_wait(&lookup->finished, &lookup->mutex);
    *is_found = lookup->is_found;
    pthread_mutex_unlock(&lookup->mutex);
    if (!has_waited || !*is_found)
        return true;
    /* The daemon may have closed the connection as idle. */
    ipc_close(&session->connection);
    return target_connect(&session->target, &session->connection, error);
}

static void *run_session(void *argument)
{
    struct device_session *session = argument;
    const struct device_operation *operation = session->fleet->operation;
    session->ok = session->ok &&
                  target_connect(&session->target, &session->connection, &session->error) &&
                  operation->run(session, operation->context, &session->error);
    report_lookup(session, false);
    if (operation->finish)
        operation->finish(session, operation->context);
    ipc_close(&session->connection);
    return nullptr;
}

/* Each device needs a socket and several pipes, and the usual soft limit is 1024 descriptors. */
static void raise_descriptor_limit()
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* Uses one thread per device instead of a pool, because a session can block for minutes. */
static void run_in_parallel(struct fleet *fleet)
{
    raise_descriptor_limit();
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    pthread_t *threads = xcalloc(fleet->sessions.count, sizeof *threads);
    size_t thread_count = 0;
    FOR_EACH (session, &fleet->sessions) {
        int error_number =
            pthread_create(&threads[thread_count], &attributes, run_session, session);
        if (error_number) {
            session->ok = FAIL(&session->error, ERROR_SYSTEM, "cannot start a thread: %s",
                               strerror(error_number));
            run_session(session);
        } else {
            thread_count++;
        }
    }
    while (thread_count)
        pthread_join(threads[--thread_count], nullptr);
    free(threads);
    pthread_attr_destroy(&attributes);
}

static size_t count_failures(const struct fleet *fleet)
{
    size_t count = 0;
    FOR_EACH (session, &fleet->sessions)
        count += !session->ok;
    return count;
}

enum exit_status fleet_run(const struct arguments *arguments,
                           const struct device_operation *operation, struct fleet *fleet)
{
    *fleet = (struct fleet){
        .is_multi_device = flag_is_set(arguments, "all") || flag_is_set(arguments, "devices"),
        .json = flag_is_set(arguments, "json"),
        .operation = operation,
    };
    if (selection_check_flags(arguments) != EXIT_DONE)
        return EXIT_USAGE;
    struct error error;
    if (!selection_add_devices(arguments, fleet, &error))
        return print_failure(&error);
    FOR_EACH (session, &fleet->sessions)
        session->target.timeout_ms = 1000 * (int)flag_get_number(arguments, "timeout", 0);
    struct fleet_lookup lookup = {.mutex = PTHREAD_MUTEX_INITIALIZER,
                                  .finished = PTHREAD_COND_INITIALIZER};
    fleet->lookup = &lookup;
    if (fleet->is_multi_device)
        run_in_parallel(fleet);
    else
        run_session(fleet->sessions.items);
    fleet->lookup = nullptr;
    return count_failures(fleet) ? EXIT_FAILED : EXIT_DONE;
}

static void print_failures(const struct fleet *fleet)
{
    const struct device_session *session = fleet->sessions.items;
    if (fleet->is_multi_device)
        print_note("%zu of %zu devices failed", count_failures(fleet), fleet->sessions.count);
    else if (session->target.transport == TRANSPORT_ADB)
        print_note("%s: %s", session->target.name, session->error.message);
    else
        print_failure(&session->error);
}

void fleet_finish(struct fleet *fleet)
{
    if (count_failures(fleet))
        print_failures(fleet);
    FOR_EACH (session, &fleet->sessions) {
        free(session->target.name);
        message_free(session->reply);
        buffer_free(&session->progress);
    }
    array_free(&fleet->sessions);
}

const char *session_get_message(const struct device_session *session)
{
    if (!session->ok)
        return session->error.message;
    return session->progress.size ? (const char *)session->progress.data : "";
}
