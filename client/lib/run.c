#include "run.h"

#include <stdlib.h>
#include <sys/file.h>

#include "base/deadline.h"
#include "base/text.h"
#include "crash.h"
#include "staging/tree.h"

#define NO_REASON "the app gave no reason"

/* Short, because reports come from the app's main thread and from crash handlers. */
enum { REPORT_TIMEOUT_MS = 200 };

bool run_lock_health(struct patchd_run *run, struct health *health, struct siblings *siblings,
                     int64_t deadline, struct error *error)
{
    if (!tree_lock(run->starts, LOCK_EX, deadline))
        return FAIL(error, ERROR_TIMEOUT, "another process keeps " STARTS_DIRECTORY " locked");
    health_read(run->tinker, health);
    starts_reap(run->starts, health, siblings);
    return true;
}

bool run_unlock_health(struct patchd_run *run, const struct health *health, struct error *error)
{
    bool ok = health_write(run->tinker, health, error);
    flock(run->starts, LOCK_UN);
    return ok;
}

void run_send_report(const struct patchd_run *run, struct ipc_connection *connection,
                     struct health *health, const struct error *staging_error, int64_t deadline)
{
    Patchd__Report report = PATCHD__REPORT__INIT;
    report.package = run->package;
    report.record = record_read(run->tinker);
    report.health = &health->message;
    Patchd__Error error_message = PATCHD__ERROR__INIT;
    if (staging_error) {
        error_message.code = staging_error->code;
        error_message.message = (char *)staging_error->message;
        report.staging_error = &error_message;
    }
    Patchd__Request request = PATCHD__REQUEST__INIT;
    request.body_case = PATCHD__REQUEST__BODY_REPORT;
    request.report = &report;
    /* A lost report is harmless, because the next start sends the same state. */
    struct error unused;
    message_free(ipc_call(connection, &request, PATCHD__REPLY__BODY_DONE, deadline, &unused));
    message_free(report.record);
}

const struct patchd_patch *patchd_patch(const struct patchd_run *run)
{
    return run && run->patch.number ? &run->patch : NULL;
}

const char *patchd_note(const struct patchd_run *run)
{
    return run ? run->note.message : "";
}

static bool is_recording(const struct patchd_run *run)
{
    return run && run->monitor.start_file >= 0;
}

static int reject_outcome(unsigned outcome, struct patchd_error *error)
{
    struct error cause;
    return session_convert_result(FAIL(&cause, ERROR_MALFORMED, "outcome %u is not valid", outcome),
                                  &cause, error);
}

/* Attributes the process's later outcomes to patch `number`. */
static void set_attempt(struct patchd_run *run, struct health *health, uint64_t number,
                        uint32_t unblock_generation)
{
    run->attempt.number = number;
    run->attempt.unblock_generation = unblock_generation;
    const Patchd__PatchHealth *patch_health =
        health_find_or_add_patch(health, number, unblock_generation);
    run->attempt.crashes_before = patch_health->crashes;
    run->monitor.is_unproven = number && !health_is_proven(patch_health);
    start_set_attempt(run->monitor.start_file, &run->attempt);
}

static void record_load_failure(struct patchd_run *run, struct health *health, const char *reason)
{
    char failure[FAILURE_SIZE];
    text_format(failure, sizeof failure, "it could not be loaded: %s", reason);
    health_record_failure(health, &run->attempt, FAILURE_CRASH, failure);
    health->message.last_started = 0;
    set_attempt(run, health, 0, 0);
}

static void record_outcome(struct patchd_run *run, struct health *health,
                           enum patchd_outcome outcome, const char *reason)
{
    if (monitor_is_settled(&run->monitor))
        return;
    switch (outcome) {
    case PATCHD_LOADED:
        if (!run->is_partial)
            health_record_load(health, &run->attempt);
        break;
    case PATCHD_CONFIRMED:
        if (!run->is_partial)
            health_record_confirmation(health, &run->attempt);
        monitor_set_phase(&run->monitor, PHASE_CONFIRMED);
        break;
    case PATCHD_FAILED:
        health_record_failure(health, &run->attempt, FAILURE_CRASH, reason);
        /* An abort that follows must not count as a second crash. */
        monitor_set_phase(&run->monitor, PHASE_SETTLED);
        break;
    case PATCHD_UNLOADABLE:
        if (run->attempt.number)
            record_load_failure(run, health, reason);
        break;
    }
}

/* One update of the health file, under run->mutex and the flock on run->starts. */
struct transaction {
    int64_t deadline;
    bool locked;
    struct health health;
    struct error cause;
};

/* end_transaction must follow, even on failure. */
static bool begin_transaction(struct patchd_run *run, struct transaction *transaction)
{
    struct siblings siblings;
    transaction->deadline =
        deadline_create(session_get_timeout(run->timeout_ms, REPORT_TIMEOUT_MS));
    pthread_mutex_lock(&run->mutex);
    transaction->locked = run_lock_health(run, &transaction->health, &siblings,
                                          transaction->deadline, &transaction->cause);
    return transaction->locked;
}

static int end_transaction(struct patchd_run *run, struct transaction *transaction,
                           bool notify_daemon, struct patchd_error *error)
{
    bool ok =
        transaction->locked && run_unlock_health(run, &transaction->health, &transaction->cause);
    if (ok && notify_daemon) {
        CLEANUP(ipc_close) struct ipc_connection connection = {.socket = -1};
        struct error unused;
        if (session_open(&connection, run->socket, transaction->deadline, &unused))
            run_send_report(run, &connection, &transaction->health, NULL, transaction->deadline);
    }
    pthread_mutex_unlock(&run->mutex);
    return session_convert_result(ok, &transaction->cause, error);
}

int patchd_report(struct patchd_run *run, enum patchd_outcome outcome, const char *reason,
                  struct patchd_error *error)
{
    if (!is_recording(run))
        return session_convert_result(true, NULL, error);
    if ((unsigned)outcome > PATCHD_UNLOADABLE)
        return reject_outcome(outcome, error);
    if (outcome == PATCHD_FAILED && !monitor_is_in_crash_window(&run->monitor))
        return session_convert_result(true, NULL, error);
    /* This call shows that the process has survived any earlier signal. */
    if (outcome != PATCHD_FAILED)
        monitor_set_fatal_signal(&run->monitor, 0);
    struct transaction transaction;
    if (begin_transaction(run, &transaction))
        record_outcome(run, &transaction.health, outcome, reason ? reason : NO_REASON);
    else if (outcome == PATCHD_CONFIRMED || outcome == PATCHD_FAILED)
        monitor_set_phase(&run->monitor, outcome == PATCHD_FAILED ? PHASE_FAILED : PHASE_CONFIRMED);
    return end_transaction(run, &transaction, true, error);
}

static bool is_instant_only(const struct patchd_patch *patch)
{
    for (size_t i = 0; i < patch->file_count; i++)
        if (patch->files[i].role != PATCHD_INSTANT)
            return false;
    return true;
}

static void record_instant(struct patchd_run *run, const struct patchd_run *source,
                           struct health *health, enum patchd_instant_outcome outcome,
                           const char *reason)
{
    /* A process that started with no patch or an instant-only one can switch patches completely. */
    bool can_switch_patch = is_instant_only(&run->patch);
    /* A patch that was not attempted, as under another patch's code, has not failed. */
    if (outcome == PATCHD_INSTANT_NONE && patchd_patch(source) &&
        source->patch.number == run->attempt.number && is_instant_only(&source->patch))
        health_record_instant_failure(health, &run->attempt, reason ? reason : NO_REASON);
    if (outcome != PATCHD_INSTANT_NONE) {
        set_attempt(run, health, source->patch.number, source->unblock_generation);
        monitor_open_crash_window(&run->monitor);
    } else if (can_switch_patch) {
        set_attempt(run, health, 0, 0);
    } else {
        set_attempt(run, health, run->patch.number, run->unblock_generation);
    }
    run->is_partial = outcome != PATCHD_INSTANT_NONE && source->patch.number != run->patch.number &&
                      !(can_switch_patch && is_instant_only(&source->patch));
    if (outcome == PATCHD_INSTANT_TRYING)
        return;
    health_set_instant(health, source ? source->patch.number : 0, reason ? reason : "");
    if (can_switch_patch)
        health->message.last_started = run->is_partial ? 0 : run->attempt.number;
    if (outcome == PATCHD_INSTANT_APPLIED && !run->is_partial)
        health_record_load(health, &run->attempt);
}

int patchd_report_instant(struct patchd_run *run, const struct patchd_run *source,
                          enum patchd_instant_outcome outcome, const char *reason,
                          struct patchd_error *error)
{
    if (!is_recording(run))
        return session_convert_result(true, NULL, error);
    if ((unsigned)outcome > PATCHD_INSTANT_NONE)
        return reject_outcome(outcome, error);
    if (outcome != PATCHD_INSTANT_NONE && !patchd_patch(source))
        return session_reject_null(source ? "patchd_patch(source)" : "source", error);
    struct transaction transaction;
    if (begin_transaction(run, &transaction))
        record_instant(run, source, &transaction.health, outcome, reason);
    return end_transaction(run, &transaction, outcome != PATCHD_INSTANT_TRYING, error);
}

void patchd_catch_crashes(struct patchd_run *run)
{
    if (!is_recording(run))
        return;
    pthread_mutex_lock(&run->mutex);
    crash_install_handlers(&run->monitor);
    pthread_mutex_unlock(&run->mutex);
}

unsigned patchd_end_siblings(const struct patchd_run *run)
{
    return is_recording(run) ? starts_kill_siblings(run->starts, run->attempt.number) : 0;
}

void patchd_close(struct patchd_run *run)
{
    if (!run)
        return;
    crash_detach_monitor(&run->monitor);
    monitor_close(&run->monitor);
    file_close(&run->patch_lock);
    file_close(&run->starts);
    file_close(&run->tinker);
    pthread_mutex_destroy(&run->mutex);
    buffer_free(&run->strings);
    free(run->files);
    free(run->package);
    free(run->socket);
    free(run);
}
