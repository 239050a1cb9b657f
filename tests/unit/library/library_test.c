/* libpatchd without a daemon: what it records for a start, and how it handles invalid input. */
#include <signal.h>
#include <sys/file.h>
#include <sys/wait.h>

#include "fixture.h"

constexpr int HANDLED = 42;

static void assert_start_fails(int code, const char *substring)
{
    struct patchd_run *run;
    assert_int_equal(patchd_start(&app, &run, &api_error), code);
    assert_non_null(strstr(api_error.message, substring));
    assert_null(run);
}

TEST(a_failed_start_returns_its_cause)
{
    app.apk_count = 0;
    assert_start_fails(PATCHD_ERROR_LIMIT, "not 0");
    app.apk_count = 100000;
    assert_start_fails(PATCHD_ERROR_LIMIT, "not 100000");
    app.apk_count = 1;
    app.data_dir = "nowhere";
    assert_start_fails(PATCHD_ERROR_SYSTEM, "cannot open nowhere");
    app.data_dir = scratch.path;
    assert_true(tree_remove(scratch.fd, TINKER_DIRECTORY, NO_DEADLINE));
    scratch_write(scratch.fd, TINKER_DIRECTORY, "a file");
    assert_start_fails(PATCHD_ERROR_REFUSED, "not a directory");
    assert_int_equal(unlink(apk), 0);
    assert_start_fails(PATCHD_ERROR_SYSTEM, "base.apk");
}

static void make_every_call(struct patchd_run *run)
{
    assert_null(patchd_patch(run));
    report_outcome(run, PATCHD_FAILED, nullptr);
    assert_int_equal(patchd_report_instant(run, nullptr, PATCHD_INSTANT_NONE, nullptr, nullptr), 0);
    patchd_catch_crashes(run);
    assert_int_equal(patchd_end_siblings(run), 0);
    patchd_close(run);
}

TEST(every_call_accepts_a_run_that_records_nothing)
{
    stage_dex(1);
    assert_string_equal(patchd_note(nullptr), "");
    make_every_call(nullptr);
    make_every_call(start_run(PATCHD_STAGE_ONLY));
    assert_int_equal(read_patch_health(1)->crashes + read_patch_health(0)->crashes, 0);
}

static void assert_rejected(int code, const char *message)
{
    assert_int_equal(code, PATCHD_ERROR_MALFORMED);
    assert_string_equal(api_error.message, message);
}

TEST(a_null_argument_is_rejected_by_name)
{
    struct patchd_run *run;
    uint64_t next;
    assert_rejected(patchd_start(&app, nullptr, &api_error), "run is NULL");
    assert_rejected(patchd_start(nullptr, &run, &api_error), "app is NULL");
    assert_null(run);
    assert_rejected(patchd_submit(nullptr, -1, &api_error), "app is NULL");
    assert_rejected(patchd_wait(nullptr, 7, 1, &next, &api_error), "app is NULL");
    assert_int_equal(next, 7);
    assert_rejected(patchd_wait(&app, 0, 1, nullptr, &api_error), "next is NULL");
    app.apks = (const char *[]){nullptr};
    assert_start_fails(PATCHD_ERROR_MALFORMED, "app->apks[0] is NULL");
    app.apks = nullptr;
    assert_start_fails(PATCHD_ERROR_MALFORMED, "app->apks[0] is NULL");
    app.data_dir = nullptr;
    assert_start_fails(PATCHD_ERROR_MALFORMED, "app->data_dir is NULL");
    app.package = nullptr;
    assert_start_fails(PATCHD_ERROR_MALFORMED, "app->package is NULL");
    assert_rejected(patchd_wait(&app, 0, 1, &next, &api_error), "app->package is NULL");
    assert_int_equal(patchd_start(nullptr, nullptr, nullptr), PATCHD_ERROR_MALFORMED);
}

TEST(a_report_needs_a_valid_outcome_and_source)
{
    struct patchd_run *run = start_run(0);
    assert_rejected(patchd_report_instant(run, nullptr, PATCHD_INSTANT_TRYING, nullptr, &api_error),
                    "source is NULL");
    assert_rejected(
        patchd_report_instant(run, nullptr, PATCHD_INSTANT_APPLIED, nullptr, &api_error),
        "source is NULL");
    assert_rejected(patchd_report_instant(run, run, PATCHD_INSTANT_APPLIED, nullptr, &api_error),
                    "patchd_patch(source) is NULL");
    assert_rejected(patchd_report_instant(run, nullptr, 3, nullptr, &api_error),
                    "outcome 3 is not valid");
    assert_rejected(patchd_report(run, 4, nullptr, &api_error), "outcome 4 is not valid");
    assert_int_equal(patchd_report_instant(run, nullptr, PATCHD_INSTANT_NONE, nullptr, &api_error),
                     0);
    patchd_close(run);
}

TEST(an_instant_only_patch_is_blocked_only_if_it_was_tried)
{
    stage_dex(1);
    struct patchd_run *run = start_run(0);
    stage_patch(2, PATCHD__ROLE__ROLE_INSTANT, PATCHD__LOADER__LOADER_PATCHD);
    struct patchd_run *next = start_run(PATCHD_LOOK_AHEAD);
    assert_int_equal(patchd_report_instant(run, next, PATCHD_INSTANT_NONE, "restart", &api_error),
                     0);
    assert_false(read_patch_health(2)->blocked);
    assert_int_equal(patchd_report_instant(run, next, PATCHD_INSTANT_TRYING, nullptr, &api_error),
                     0);
    assert_int_equal(patchd_report_instant(run, next, PATCHD_INSTANT_NONE, nullptr, &api_error), 0);
    assert_true(read_patch_health(2)->blocked);
    assert_false(read_patch_health(1)->blocked);
    patchd_close(next);
    patchd_close(run);
}

TEST(a_crash_report_is_counted_after_a_lock_timeout)
{
    stage_dex(1);
    app.timeout_ms = 1;
    struct patchd_run *run = start_run(0);
    int starts = openat(tinker, "patchd.starts", O_RDONLY | O_CLOEXEC);
    assert_int_equal(flock(starts, LOCK_EX), 0);
    assert_int_equal(patchd_report(run, PATCHD_FAILED, nullptr, &api_error), PATCHD_ERROR_TIMEOUT);
    close(starts);
    patchd_close(run);
    patchd_close(start_run(0));
    assert_int_equal(read_patch_health(1)->crashes, 1);
}

TEST(a_patch_for_tinkers_loader_is_not_run)
{
    stage_patch(1, PATCHD__ROLE__ROLE_TINKER, PATCHD__LOADER__LOADER_TINKER);
    struct patchd_run *run = start_run(0);
    assert_null(patchd_patch(run));
    report_outcome(run, PATCHD_UNLOADABLE, "nothing was there to load");
    assert_int_equal(read_patch_health(0)->crashes, 0);
    patchd_close(run);
}

TEST(one_process_fails_only_once)
{
    stage_dex(1);
    struct patchd_run *run = start_run(0);
    report_outcome(run, PATCHD_FAILED, nullptr);
    report_outcome(run, PATCHD_FAILED, "again");
    report_outcome(run, PATCHD_CONFIRMED, nullptr);
    patchd_close(run);
    assert_int_equal(read_patch_health(1)->crashes, 1);
    assert_false(read_patch_health(1)->confirmed);
    assert_string_equal(read_patch_health(1)->failure, "the app gave no reason");
}

TEST(a_confirmation_is_counted_after_a_lock_timeout)
{
    stage_dex(1);
    struct patchd_run *run = start_run(0);
    report_outcome(run, PATCHD_FAILED, "once");
    patchd_close(run);
    app.timeout_ms = 1;
    run = start_run(0);
    int starts = openat(tinker, "patchd.starts", O_RDONLY | O_CLOEXEC);
    assert_int_equal(flock(starts, LOCK_EX), 0);
    assert_start_fails(PATCHD_ERROR_TIMEOUT, "locked");
    assert_int_equal(patchd_report(run, PATCHD_LOADED, nullptr, &api_error), PATCHD_ERROR_TIMEOUT);
    assert_int_equal(patchd_report(run, PATCHD_CONFIRMED, nullptr, &api_error),
                     PATCHD_ERROR_TIMEOUT);
    assert_int_equal(patchd_report_instant(run, run, PATCHD_INSTANT_TRYING, nullptr, &api_error),
                     PATCHD_ERROR_TIMEOUT);
    close(starts);
    patchd_close(run);
    patchd_close(start_run(0));
    assert_int_equal(read_patch_health(1)->crashes, 0);
}

TEST(invalid_start_files_are_removed_and_not_counted)
{
    stage_dex(1);
    struct patchd_run *first = start_run(0);
    int starts = openat(tinker, "patchd.starts", O_RDONLY | O_CLOEXEC);
    scratch_write(starts, "short", "x");
    assert_int_equal(symlinkat("short", starts, "link"), 0);
    struct patchd_run *second = start_run(0);
    assert_false(scratch_contains(starts, "short"));
    assert_int_equal(patchd_patch(second)->number, 1);
    assert_int_equal(read_patch_health(1)->unfinished_starts, 0);
    close(starts);
    patchd_close(first);
    patchd_close(second);
}

TEST(a_partly_applied_patch_records_only_failures)
{
    stage_dex(1);
    struct patchd_run *run = start_run(0);
    stage_dex(2);
    struct patchd_run *next = start_run(PATCHD_LOOK_AHEAD);
    assert_int_equal(patchd_report_instant(run, next, PATCHD_INSTANT_APPLIED, nullptr, &api_error),
                     0);
    report_outcome(run, PATCHD_LOADED, nullptr);
    report_outcome(run, PATCHD_CONFIRMED, nullptr);
    assert_false(read_patch_health(2)->loaded);
    report_outcome(run, PATCHD_FAILED, "after the replacement");
    assert_int_equal(read_patch_health(2)->crashes, 1);
    assert_int_equal(read_patch_health(1)->crashes, 0);
    patchd_close(next);
    patchd_close(run);
}

static void handle_signal(int number)
{
    _exit(number == SIGILL ? HANDLED : EXIT_FAILURE);
}

static void handle_with_siginfo(int number, siginfo_t *info, void *)
{
    handle_signal(info->si_signo == number ? number : 0);
}

/* Returns the exit status of a process that starts, and then raises SIGILL in itself or a child. */
static int crash_with_handler(struct sigaction previous_action, bool in_its_child)
{
    int status;
    if (fork() == 0) {
        sigaction(SIGILL, &previous_action, nullptr);
        struct patchd_run *run = start_run(0);
        patchd_catch_crashes(run);
        patchd_catch_crashes(run);
        if (!in_its_child || fork() == 0)
            raise(SIGILL);
        wait(&status);
        patchd_close(run);
        _exit(WEXITSTATUS(status));
    }
    wait(&status);
    patchd_close(start_run(0));
    return WEXITSTATUS(status);
}

TEST(a_crash_is_counted_and_calls_the_previous_handler)
{
    const struct sigaction plain = {.sa_handler = handle_signal};
    const struct sigaction with_siginfo = {.sa_sigaction = handle_with_siginfo,
                                           .sa_flags = SA_SIGINFO};
    stage_dex(1);
    assert_int_equal(crash_with_handler(plain, true), HANDLED);
    assert_int_equal(read_patch_health(1)->crashes, 0);
    assert_int_equal(crash_with_handler(plain, false), HANDLED);
    assert_int_equal(crash_with_handler(with_siginfo, false), HANDLED);
    assert_int_equal(read_patch_health(1)->crashes, 2);
}

RUN_TESTS(IN_SCRATCH(a_failed_start_returns_its_cause),
          IN_SCRATCH(every_call_accepts_a_run_that_records_nothing),
          IN_SCRATCH(a_patch_for_tinkers_loader_is_not_run),
          IN_SCRATCH(a_null_argument_is_rejected_by_name),
          IN_SCRATCH(a_report_needs_a_valid_outcome_and_source),
          IN_SCRATCH(an_instant_only_patch_is_blocked_only_if_it_was_tried),
          IN_SCRATCH(a_crash_report_is_counted_after_a_lock_timeout),
          IN_SCRATCH(one_process_fails_only_once),
          IN_SCRATCH(a_confirmation_is_counted_after_a_lock_timeout),
          IN_SCRATCH(invalid_start_files_are_removed_and_not_counted),
          IN_SCRATCH(a_partly_applied_patch_records_only_failures),
          IN_SCRATCH(a_crash_is_counted_and_calls_the_previous_handler))
