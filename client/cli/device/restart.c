/* No single command stops every app. `am force-stop` skips persistent processes, cancels alarms,
 * and blocks broadcasts to the app until it is next launched. `am stop-app` requires Android 13.
 * Both leave a device owner running and still exit with 0. So each stop_method is tried in order,
 * and the activity manager is queried for the remaining processes. */
#include "cli/device/restart.h"

#include <poll.h>
#include <stdio.h>

#include "base/deadline.h"
#include "base/text.h"
#include "cli/device/progress.h"
#include "cli/print.h"

#define MAIN_ACTION "android.intent.action.MAIN"

constexpr uint32_t STOP_APP_SDK = 33;
constexpr uint32_t UIDS_PER_USER = 100000;
constexpr int MAX_PROCESSES = 64;
constexpr size_t NUMBER_TEXT_SIZE = 24;
constexpr int EXIT_TIMEOUT_MS = 2000;
constexpr int POLL_INTERVAL_MS = 200;

struct app_process {
    char pid[NUMBER_TEXT_SIZE];
    char user[NUMBER_TEXT_SIZE];
    bool is_persistent;
};

typedef ARRAY_OF(struct app_process) process_list;

struct app {
    const struct target *target;
    const char *package;
    char *activity; /* nullptr if the app has no launcher or home activity */
    const char *category;
    process_list remaining; /* the processes from before the restart that are still running */
};

/* Parses a line such as "*PERS* UID 1001 ProcessRecord{3f2a1c 812:com.android.phone/1001}", and
 * ignores any other line. */
static bool parse_process_line(const char *line, process_list *processes, struct error *error)
{
    char kind[8];
    char uid_text[16];
    char name[16];
    struct app_process process;
    uint64_t uid;
    if (sscanf(line, " *%7[A-Z]* UID %15[0-9] ProcessRecord{%*s %15[0-9]:%15[^/]", kind, uid_text,
               process.pid, name) != 4 ||
        !text_to_number(uid_text, UINT32_MAX, &uid) || process.pid[0] == '0')
        return true;
    if (text_equal(name, "system"))
        return FAIL(error, ERROR_REFUSED, "it runs inside system_server: reboot the device");
    if (processes->count == MAX_PROCESSES)
        return FAIL(error, ERROR_LIMIT, "it has more than %d processes", MAX_PROCESSES);
    text_format(process.user, sizeof process.user, "%u", (unsigned)(uid / UIDS_PER_USER));
    process.is_persistent = text_equal(kind, "PERS");
    xarray_push(processes, process);
    return true;
}

/* Queries by package, because a process can have any name and can host several packages. */
static bool list_processes(const struct app *app, process_list *processes, struct error *error)
{
    const char *argv[] = {"dumpsys", "activity", "processes", app->package, nullptr};
    CLEANUP(buffer_free) struct buffer output = {};
    bool ok = target_run_process(app->target, argv, &output, error);
    char *rest = (char *)output.data;
    if (ok && !strstr(rest, "ACTIVITY MANAGER RUNNING PROCESSES"))
        ok = FAIL(error, ERROR_UNREACHABLE, "the activity manager does not list its processes");
    for (char *line; ok && (line = strsep(&rest, "\n"));)
        ok = parse_process_line(line, processes, error);
    return ok;
}

static bool find_activity(struct app *app, const char *category, struct error *error)
{
    const char *argv[] = {"cmd",        "package", "query-activities", "--components", "--user",
                          "current",    "-a",      MAIN_ACTION,        "-c",           category,
                          app->package, nullptr};
    CLEANUP(buffer_free) struct buffer output = {};
    app->category = category;
    bool ok = target_run_process(app->target, argv, &output, error);
    char *rest = (char *)output.data;
    for (char *line; ok && !app->activity && (line = strsep(&rest, "\r\n"));)
        if (text_starts_with(line, app->package) && line[strlen(app->package)] == '/')
            app->activity = xstrdup(line);
    return ok;
}

static void remove_exited(process_list *remaining, const process_list *running)
{
    size_t kept_count = 0;
    FOR_EACH (process, remaining)
        FOR_EACH (other, running)
            if (text_equal(process->pid, other->pid)) {
                remaining->items[kept_count++] = *process;
                break;
            }
    remaining->count = kept_count;
}

/* Polls until app->remaining is empty or EXIT_TIMEOUT_MS has elapsed. A timeout is not an error. */
static bool wait_for_exit(struct app *app, struct error *error)
{
    for (int64_t deadline = deadline_create(EXIT_TIMEOUT_MS);; poll(nullptr, 0, POLL_INTERVAL_MS)) {
        AUTO_FREE process_list running = {};
        if (!list_processes(app, &running, error))
            return false;
        remove_exited(&app->remaining, &running);
        if (!app->remaining.count || !deadline_get_remaining(deadline))
            return true;
    }
}

enum stop_method { STOP_APP, FORCE_STOP, KILL, CRASH, STOP_METHOD_COUNT };

/* Returns whether the command exited with 0, which does not imply that the process stopped. */
static bool run_stop_command(const struct app *app, enum stop_method method,
                             const struct app_process *process)
{
    const char *const commands[STOP_METHOD_COUNT][6] = {
        [STOP_APP] = {"am", "stop-app", "--user", process->user, app->package},
        [FORCE_STOP] = {"am", "force-stop", "--user", process->user, app->package},
        [KILL] = {"kill", "-9", process->pid}, /* requires root */
        [CRASH] = {"am", "crash", process->pid},
    };
    if (method == FORCE_STOP && (process->is_persistent || !app->activity))
        return false;
    struct error ignored;
    return target_run_process(app->target, commands[method], nullptr, &ignored);
}

static bool stop_processes(struct app *app, uint32_t sdk, struct error *error)
{
    enum stop_method method = sdk >= STOP_APP_SDK ? STOP_APP : FORCE_STOP;
    for (; method < STOP_METHOD_COUNT && app->remaining.count; method++) {
        bool is_accepted = false;
        FOR_EACH (process, &app->remaining)
            is_accepted |= run_stop_command(app, method, process);
        if (is_accepted && !wait_for_exit(app, error))
            return false;
    }
    return !app->remaining.count ||
           FAIL(error, ERROR_DENIED,
                "Android keeps its process %s running, as it does for a device owner: use 'adb "
                "root', or reboot the device",
                app->remaining.items[0].pid);
}

static bool start_activity(const struct app *app, struct error *error)
{
    const char *argv[] = {"am",          "start", "-a",          MAIN_ACTION, "-c",
                          app->category, "-n",    app->activity, nullptr};
    return target_run_process(app->target, argv, nullptr, error);
}

static void free_app(struct app *app)
{
    free(app->activity);
    array_free(&app->remaining);
}

bool restart_app(struct device_session *session, const char *package, struct error *error)
{
    CLEANUP(free_app) struct app app = {.target = &session->target, .package = package};
    if (!list_processes(&app, &app.remaining, error) ||
        !find_activity(&app, "android.intent.category.LAUNCHER", error) ||
        (!app.activity && !find_activity(&app, "android.intent.category.HOME", error)))
        return false;
    bool was_running = app.remaining.count > 0;
    bool is_persistent = false;
    FOR_EACH (process, &app.remaining)
        is_persistent |= process->is_persistent;
    if (!stop_processes(&app, session->connection.welcome_reply->welcome->sdk, error) ||
        (app.activity && !start_activity(&app, error)))
        return false;
    if (app.activity || is_persistent)
        progress_report(session, "%s %s", was_running ? "restarted" : "started", package);
    else
        progress_report(session,
                        "%s %s, and has no activity to open: Android starts it when it is needed",
                        package, was_running ? "was stopped" : "is not running");
    return true;
}
