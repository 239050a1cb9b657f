/* patchd_start: gets the daemon's assignment, stages it, selects a patch and records the start. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/deadline.h"
#include "base/text.h"
#include "run.h"
#include "staging/stage.h"
#include "staging/tree.h"

enum { START_TIMEOUT_MS = 1000, MAX_APKS = 256 };

/* The temporary state of patchd_start. */
struct cold_start {
    const struct patchd_app *app;
    struct patchd_run *run;
    int timeout_ms;
    int64_t deadline;
    Patchd__Stamp stamps[MAX_APKS];
    Patchd__Stamp *stamp_pointers[MAX_APKS];
    const char *data_directory; /* the parent of run->tinker */
    struct health health;
    struct ipc_connection connection;
    Patchd__Reply *reply;         /* the assignment, or NULL if the daemon sent none */
    struct buffer reported_state; /* the packed record and health last sent to the daemon */
    bool staging_failed;
    bool verified; /* the contents of the staged files have been verified in this boot */
};

static bool compute_stamps(struct cold_start *start, struct error *error)
{
    const struct patchd_app *app = start->app;
    if (!app->apk_count || app->apk_count > MAX_APKS)
        return FAIL(error, ERROR_LIMIT, "an app has 1 to %d APKs, not %zu", MAX_APKS,
                    app->apk_count);
    for (size_t i = 0; i < app->apk_count; i++) {
        CLEANUP(file_unmap) struct span apk = {0};
        if (!app->apks || !app->apks[i])
            return FAIL(error, ERROR_MALFORMED, "app->apks[%zu] is NULL", i);
        if (!file_map(app->apks[i], &apk, error))
            return false;
        if (!stamp_compute(apk, &start->stamps[i], error))
            return FAIL_IN(error, "%s", app->apks[i]);
        start->stamp_pointers[i] = &start->stamps[i];
    }
    return true;
}

static bool is_for_this_build(const struct cold_start *start, const Patchd__Record *record)
{
    return record_matches_apks(record, start->stamp_pointers, start->app->apk_count);
}

static bool open_data_directory(struct cold_start *start, const char *data_directory,
                                struct error *error)
{
    struct patchd_run *run = start->run;
    file_close(&run->starts);
    file_close(&run->tinker);
    AUTO_CLOSE int directory = open(data_directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return FAIL_ERRNO(error, "cannot open %s", data_directory);
    start->data_directory = data_directory;
    run->tinker = tree_open_directory(directory, TINKER_DIRECTORY, TREE_CREATE, error);
    if (run->tinker >= 0)
        run->starts = tree_open_directory(run->tinker, STARTS_DIRECTORY, TREE_CREATE, error);
    return run->starts >= 0;
}

/* Opens the device-protected directory if it has a record, or else data_dir. The daemon's
 * assignment may select the other one later. */
static bool open_default_directory(struct cold_start *start, struct error *error)
{
    const char *device_protected = start->app->device_protected_dir;
    if (!device_protected)
        return open_data_directory(start, start->app->data_dir, error);
    char record[PATH_MAX];
    text_format(record, sizeof record, "%s/" TINKER_DIRECTORY "/" RECORD_FILE, device_protected);
    /* Before the user unlocks, data_dir is missing or, from Android 11 on, unusable. */
    return (access(record, F_OK) && open_data_directory(start, start->app->data_dir, error)) ||
           open_data_directory(start, device_protected, error);
}

static void append_state(struct buffer *state, const Patchd__Record *record, struct health *health)
{
    if (record)
        message_append(state, record);
    message_append(state, &health->message);
}

static void request_assignment(struct cold_start *start)
{
    struct patchd_run *run = start->run;
    Patchd__Report report = PATCHD__REPORT__INIT;
    report.package = run->package;
    report.record = record_read(run->tinker);
    report.health = &start->health.message;
    append_state(&start->reported_state, report.record, &start->health);
    Patchd__Start start_request = PATCHD__START__INIT;
    start_request.report = &report;
    Patchd__Request request = PATCHD__REQUEST__INIT;
    request.body_case = PATCHD__REQUEST__BODY_START;
    request.start = &start_request;
    if (ipc_receive_welcome(&start->connection, start->deadline, &run->note)) {
        /* A look-ahead need not wait: its process is notified of each later change. */
        if (!(start->app->flags & PATCHD_LOOK_AHEAD))
            start_request.timeout_ms = (uint32_t)deadline_get_remaining(start->deadline) / 4 * 3;
        start->reply = ipc_call(&start->connection, &request, PATCHD__REPLY__BODY_ASSIGNMENT,
                                start->deadline, &run->note);
    }
    message_free(report.record);
    const Patchd__Record *assigned = start->reply ? start->reply->assignment->record : NULL;
    if (start->reply && (!assigned || !record_is_valid(assigned))) {
        error_set(&run->note, ERROR_MALFORMED, "patchd's assignment is not valid");
        message_free(start->reply);
        start->reply = NULL;
    }
}

static int fetch_file(void *context, const Patchd__StagedPatch *patch,
                      const Patchd__StagedFile *file, struct error *error)
{
    struct cold_start *start = context;
    Patchd__Fetch fetch = PATCHD__FETCH__INIT;
    fetch.package = start->run->package;
    fetch.directory = patch->directory;
    fetch.path = file->path;
    Patchd__Request request = PATCHD__REQUEST__INIT;
    request.body_case = PATCHD__REQUEST__BODY_FETCH;
    request.fetch = &fetch;
    /* Each file has its own deadline, or copying a large patch would always time out. */
    int64_t deadline = deadline_create(start->timeout_ms);
    int fd = -1;
    if (start->connection.socket < 0) {
        error_set(error, ERROR_UNREACHABLE, "patchd stopped answering");
        return -1;
    }
    AUTO_FREE_MESSAGE Patchd__Reply *reply = NULL;
    if (frame_send(start->connection.socket, &request, deadline, error))
        reply =
            ipc_receive_reply(&start->connection, PATCHD__REPLY__BODY_DONE, &fd, deadline, error);
    if (reply && fd < 0)
        error_set(error, ERROR_DENIED,
                  "the descriptor for %s did not arrive: check the SELinux policy", file->path);
    /* A late reply would be mistaken for the reply to the next request. */
    if (!reply && error->code == ERROR_TIMEOUT)
        file_close(&start->connection.socket);
    return fd;
}

static void stage_patches(struct cold_start *start, const Patchd__Record *permitted,
                          enum check check)
{
    struct staging staging = {
        .permitted = permitted,
        .source = {fetch_file, start},
        .check = check,
        .deadline = start->deadline,
    };
    struct error error;
    start->staging_failed = !stage_apply(start->run->tinker, &staging, &error);
    if (start->staging_failed)
        start->run->note = error;
}

/* Whether staging can be skipped, which is the common case. It never can for a Tinker patch,
 * because only staging reads the state of Tinker's loader. */
static bool is_staged(int tinker, const Patchd__Record *permitted)
{
    AUTO_FREE_MESSAGE Patchd__Record *record = record_read(tinker);
    bool staged = message_equal(record, permitted);
    for (size_t i = 0; staged && i < permitted->n_patches; i++) {
        AUTO_CLOSE int lock = stage_lock_patch(tinker, permitted->patches[i]);
        staged = lock >= 0 && permitted->patches[i]->loader == PATCHD__LOADER__LOADER_PATCHD;
    }
    return staged;
}

static bool apply_assignment(struct cold_start *start, struct error *error)
{
    const Patchd__Assignment *assignment = start->reply->assignment;
    const Patchd__Record empty_record = PATCHD__RECORD__INIT;
    const Patchd__Record *permitted =
        is_for_this_build(start, assignment->record) ? assignment->record : &empty_record;
    bool handoff = start->connection.welcome_reply->welcome->mode == PATCHD__MODE__MODE_HANDOFF;
    const char *data_directory =
        assignment->device_protected ? start->app->device_protected_dir : start->app->data_dir;
    if (permitted->n_patches && data_directory && data_directory != start->data_directory) {
        if (handoff)
            stage_patches(start, &empty_record, CHECK_SIZES);
        if (!open_data_directory(start, data_directory, error))
            return false;
    }
    if (!handoff)
        return true;
    /* The daemon sets `verify` only once, and the process that received it may have been killed. */
    start->verified =
        !assignment->verify && (!permitted->n_patches || files_are_verified(start->run->tinker));
    if (!start->verified || !is_staged(start->run->tinker, permitted))
        stage_patches(start, permitted, start->verified ? CHECK_SIZES : CHECK_CONTENTS);
    return true;
}

/* Verifies the files of `record` once per boot, since an app can start before the daemon does.
 * Returns whether all are intact. */
static bool verify_once_per_boot(int tinker, const Patchd__Record *record)
{
    if (!record || files_are_verified(tinker))
        return true;
    for (size_t i = 0; i < record->n_patches; i++) {
        AUTO_CLOSE int lock = stage_lock_patch(tinker, record->patches[i]);
        if (lock < 0 || !files_are_intact(lock, record->patches[i], CHECK_CONTENTS))
            return false;
    }
    files_mark_verified(tinker);
    return true;
}

/* Locks `patch` and returns true if the daemon permits it, and it is unblocked and intact. */
static bool try_lock_patch(struct cold_start *start, Patchd__StagedPatch *patch)
{
    if (start->reply) {
        const Patchd__StagedPatch *assigned =
            record_find_patch(start->reply->assignment->record, patch->number);
        if (!assigned)
            return false;
        patch->unblock_generation = assigned->unblock_generation;
    }
    const Patchd__PatchHealth *patch_health =
        health_find_staged_patch(&start->health.message, patch);
    if (patch->loader != PATCHD__LOADER__LOADER_PATCHD || (patch_health && patch_health->blocked))
        return false;
    start->run->patch_lock = stage_lock_patch(start->run->tinker, patch);
    if (!start->verified && start->run->patch_lock >= 0 &&
        !files_are_intact(start->run->patch_lock, patch, CHECK_CONTENTS))
        file_close(&start->run->patch_lock);
    if (start->run->patch_lock < 0)
        error_set(&start->run->note, ERROR_MALFORMED,
                  "patch %" PRIu64 " has lost some of its files, or they are damaged",
                  patch->number);
    return start->run->patch_lock >= 0;
}

static const Patchd__StagedPatch *select_patch(struct cold_start *start, Patchd__Record *record,
                                               const struct siblings *siblings)
{
    if (!is_for_this_build(start, record))
        return NULL;
    if (start->run->attempt.secondary && siblings->any) {
        Patchd__StagedPatch *sibling_patch = record_find_patch(record, siblings->number);
        if (!siblings->number || (sibling_patch && try_lock_patch(start, sibling_patch)))
            return sibling_patch;
    }
    for (size_t i = 0; i < record->n_patches; i++)
        if (try_lock_patch(start, record->patches[i]))
            return record->patches[i];
    return NULL;
}

/* Sets run->patch to the public description of `patch`. */
static bool export_patch(struct cold_start *start, const Patchd__StagedPatch *patch,
                         struct error *error)
{
    struct patchd_run *run = start->run;
    char directory[PATH_MAX];
    text_format(directory, sizeof directory, "%s/" TINKER_DIRECTORY "/%s", start->data_directory,
                patch->directory);
    buffer_printf(&run->strings, "%s%c", directory, 0);
    for (size_t i = 0; i < patch->n_files; i++)
        buffer_printf(&run->strings, "%s/%s%c%s%c", directory, patch->files[i]->path, 0,
                      patch->files[i]->split, 0);
    run->files = calloc(patch->n_files + 1, sizeof *run->files);
    if (!run->files || run->strings.failed)
        return FAIL_MEMORY(error);
    const char *string = (const char *)run->strings.data;
    run->patch = (struct patchd_patch){patch->number, string, run->files, patch->n_files};
    for (size_t i = 0; i < patch->n_files; i++) {
        const char *path = string + strlen(string) + 1;
        string = path + strlen(path) + 1;
        run->files[i] = (struct patchd_file){path, (enum patchd_role)patch->files[i]->role, string};
    }
    return true;
}

static bool create_start_file(struct patchd_run *run, const Patchd__PatchHealth *patch_health,
                              bool overlapping, struct error *error)
{
    enum start_phase phase = overlapping ? PHASE_OVERLAPPING : PHASE_STARTING;
    run->monitor.phase = (int)phase;
    run->monitor.is_unproven = run->attempt.number && !health_is_proven(patch_health);
    run->monitor.start_file = start_create(run->starts, &run->attempt, phase, error);
    if (run->monitor.start_file < 0)
        return false;
    /* An unproven patch needs no detection, since any unconfirmed end counts against it. Secondary
     * processes that hang together with another process are one failure. */
    bool needs_detection = run->attempt.number && health_is_proven(patch_health) &&
                           !(overlapping && run->attempt.secondary);
    return !needs_detection || monitor_detect_hang(&run->monitor) ||
           FAIL(error, ERROR_SYSTEM, "cannot create the thread that detects a hang");
}

/* Fails if the start cannot be recorded: the patch must not run without crash-loop detection. */
static bool begin_attempt(struct cold_start *start, Patchd__Record *record, struct error *error)
{
    struct patchd_run *run = start->run;
    struct siblings siblings;
    if (!run_lock_health(run, &start->health, &siblings, deadline_create(start->timeout_ms), error))
        return false;
    const Patchd__StagedPatch *patch = select_patch(start, record, &siblings);
    run->attempt.number = start->health.message.last_started = patch ? patch->number : 0;
    run->attempt.unblock_generation = run->unblock_generation =
        patch ? patch->unblock_generation : 0;
    if (!run->attempt.secondary)
        health_set_instant(&start->health, 0, "");
    const Patchd__PatchHealth *patch_health = health_find_or_add_patch(
        &start->health, run->attempt.number, run->attempt.unblock_generation);
    run->attempt.crashes_before = patch_health->crashes;
    bool ok = (!patch || export_patch(start, patch, error)) &&
              create_start_file(run, patch_health, siblings.starting, error);
    struct error ignored_error;
    return run_unlock_health(run, &start->health, ok ? error : &ignored_error) && ok;
}

static bool select_next_patch(struct cold_start *start, Patchd__Record *record, struct error *error)
{
    health_read(start->run->tinker, &start->health);
    const Patchd__StagedPatch *patch = select_patch(start, record, &(struct siblings){0});
    start->run->unblock_generation = patch ? patch->unblock_generation : 0;
    return !patch || export_patch(start, patch, error);
}

static void report_changes(struct cold_start *start, const Patchd__Record *record)
{
    CLEANUP(buffer_free) struct buffer state = {0};
    append_state(&state, record, &start->health);
    if (start->staging_failed ||
        !span_equal(buffer_span(&state), buffer_span(&start->reported_state)))
        run_send_report(start->run, &start->connection, &start->health,
                        start->staging_failed ? &start->run->note : NULL,
                        deadline_create(start->timeout_ms));
}

static bool run_cold_start(struct cold_start *start, struct error *error)
{
    struct patchd_run *run = start->run;
    struct siblings siblings;
    bool connected = session_begin(&start->connection, run->socket, start->deadline, &run->note);
    if (!compute_stamps(start, error) || !open_default_directory(start, error) ||
        !run_lock_health(run, &start->health, &siblings, start->deadline, error) ||
        !run_unlock_health(run, &start->health, error))
        return false;
    if (connected)
        request_assignment(start);
    if (start->reply && !apply_assignment(start, error))
        return false;

    AUTO_FREE_MESSAGE Patchd__Record *record = record_read(run->tinker);
    bool ok = true;
    if (!start->verified && !(start->app->flags & PATCHD_STAGE_ONLY))
        start->verified = verify_once_per_boot(run->tinker, record);
    if (start->app->flags & PATCHD_STAGE_ONLY)
        health_read(run->tinker, &start->health);
    else if (start->app->flags & PATCHD_LOOK_AHEAD)
        ok = select_next_patch(start, record, error);
    else
        ok = begin_attempt(start, record, error);
    if (start->reply && start->connection.socket >= 0)
        report_changes(start, record);
    stage_collect_garbage(run->tinker);
    return ok;
}

static struct patchd_run *create_run(const struct patchd_app *app)
{
    struct patchd_run *run = malloc(sizeof *run);
    if (!run)
        return NULL;
    *run = (struct patchd_run){
        .package = strdup(app->package),
        .socket = strdup(app->socket ? app->socket : DEFAULT_SOCKET),
        .timeout_ms = app->timeout_ms,
        .tinker = -1,
        .starts = -1,
        .monitor = {.start_file = -1, .wakeup_fd = -1, .hang_deadline = NO_DEADLINE},
        .patch_lock = -1,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .attempt.secondary = app->flags & PATCHD_SECONDARY_PROCESS,
    };
    if (run->package && run->socket)
        return run;
    patchd_close(run);
    return NULL;
}

int patchd_start(const struct patchd_app *app, struct patchd_run **run, struct patchd_error *error)
{
    if (!run)
        return session_reject_null("run", error);
    *run = NULL;
    if (!app)
        return session_reject_null("app", error);
    if (!app->package || !app->data_dir)
        return session_reject_null(app->package ? "app->data_dir" : "app->package", error);
    struct error cause;
    struct cold_start *start = calloc(1, sizeof *start);
    *run = start ? create_run(app) : NULL;
    if (!*run) {
        free(start);
        return session_convert_result(FAIL_MEMORY(&cause), &cause, error);
    }
    start->app = app;
    start->run = *run;
    start->timeout_ms = session_get_timeout(app->timeout_ms, START_TIMEOUT_MS);
    start->deadline = deadline_create(start->timeout_ms);
    start->connection.socket = -1;
    bool ok = run_cold_start(start, &cause);
    ipc_close(&start->connection);
    message_free(start->reply);
    buffer_free(&start->reported_state);
    free(start);
    if (!ok) {
        patchd_close(*run);
        *run = NULL;
    }
    return session_convert_result(ok, &cause, error);
}
