/* Which ends of a process count against its patch. The clock is simulated. */
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "fixture.h"

constexpr int HANG_TIMEOUT_S = 8;
constexpr int CRASH_WINDOW_S = 30;
constexpr int SURVIVAL_TICKS = 20;

static atomic_int clock_seconds;
static atomic_int poll_count;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): names for ld's --wrap */
int __wrap_clock_gettime(clockid_t clock, struct timespec *now);
int __wrap_poll(struct pollfd *fds, nfds_t count, int timeout_ms);
int __real_poll(struct pollfd *fds, nfds_t count, int timeout_ms);

int __wrap_clock_gettime(clockid_t, struct timespec *now)
{
    *now = (struct timespec){.tv_sec = 1000 + clock_seconds};
    return 0;
}

int __wrap_poll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
    poll_count++;
    return __real_poll(fds, count, timeout_ms ? 1 : 0);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* Returns once the monitor thread has completed `count` iterations. */
static void wait_for_monitor(int count)
{
    for (int expected = poll_count + count + 1; poll_count < expected;)
        usleep(1000);
}

/* Runs `scenario` in a process that is then killed, and counts its end. Returns the wait status. */
static int run_process(void (*scenario)(struct patchd_run *run), int number,
                       struct sigaction previous_action)
{
    int status;
    if (fork() == 0) {
        sigaction(number, &previous_action, nullptr);
        struct patchd_run *run = start_run(0);
        patchd_catch_crashes(run);
        scenario(run);
        raise(SIGKILL);
    }
    wait(&status);
    patchd_close(start_run(0));
    return status;
}

static int run_with_default_action(void (*scenario)(struct patchd_run *run))
{
    return run_process(scenario, SIGILL, (struct sigaction){.sa_handler = SIG_DFL});
}

static void confirm_start(struct patchd_run *run)
{
    report_outcome(run, PATCHD_CONFIRMED, nullptr);
}

static void stage_proven_patch(void)
{
    stage_dex(1);
    for (int i = 0; i < GOOD_STARTS_TO_PROVE; i++)
        run_with_default_action(confirm_start);
}

static void start_slowly(struct patchd_run *)
{
    clock_seconds += HANG_TIMEOUT_S - 1;
    wait_for_monitor(1);
}

static void hang_start(struct patchd_run *)
{
    clock_seconds += HANG_TIMEOUT_S;
    wait_for_monitor(1);
}

static void confirm_after_timeout(struct patchd_run *run)
{
    hang_start(run);
    confirm_start(run);
}

TEST(only_a_hang_loop_blocks_a_proven_patch)
{
    stage_proven_patch();
    for (int i = 0; i < FAILED_STARTS_TO_BLOCK; i++)
        run_with_default_action(confirm_after_timeout);
    for (int i = 0; i < FAILED_STARTS_TO_BLOCK; i++)
        run_with_default_action(start_slowly);
    for (int i = 0; i < FAILED_STARTS_TO_BLOCK; i++) {
        assert_false(read_patch_health(1)->blocked);
        run_with_default_action(hang_start);
    }
    assert_true(read_patch_health(1)->blocked);
    assert_string_equal(read_patch_health(1)->failure, "it hung before it was confirmed");
}

static int crash_delay_s;

static void raise_after_delay(struct patchd_run *run)
{
    confirm_start(run);
    clock_seconds += crash_delay_s;
    confirm_start(run);
    raise(SIGILL);
}

static void report_after_delay(struct patchd_run *run)
{
    confirm_start(run);
    clock_seconds += crash_delay_s;
    report_outcome(run, PATCHD_FAILED, "exception");
}

TEST(a_late_crash_in_every_run_blocks_an_unproven_patch)
{
    stage_dex(1);
    crash_delay_s = 3600;
    run_with_default_action(raise_after_delay);
    run_with_default_action(report_after_delay);
    assert_false(read_patch_health(1)->blocked);
    run_with_default_action(raise_after_delay);
    assert_true(read_patch_health(1)->blocked);
}

TEST(a_proven_patch_fails_only_in_the_crash_window)
{
    stage_proven_patch();
    crash_delay_s = CRASH_WINDOW_S - 1;
    assert_int_equal(WTERMSIG(run_with_default_action(raise_after_delay)), SIGILL);
    run_with_default_action(report_after_delay);
    assert_int_equal(read_patch_health(1)->crashes, 2);
    crash_delay_s = CRASH_WINDOW_S;
    assert_int_equal(WTERMSIG(run_with_default_action(raise_after_delay)), SIGILL);
    assert_int_equal(read_patch_health(1)->crashes, 0);
    run_with_default_action(report_after_delay);
    assert_int_equal(read_patch_health(1)->crashes, 0);
}

static void crash_after_instant_fix(struct patchd_run *run)
{
    confirm_start(run);
    clock_seconds += 3600;
    stage_patch(2, PATCHD__ROLE__ROLE_INSTANT, PATCHD__LOADER__LOADER_PATCHD);
    patchd_report_instant(run, start_run(PATCHD_LOOK_AHEAD), PATCHD_INSTANT_APPLIED, nullptr,
                          nullptr);
    raise(SIGILL);
}

TEST(an_instant_fix_reopens_the_crash_window)
{
    run_with_default_action(crash_after_instant_fix);
    assert_int_equal(read_patch_health(2)->crashes, 1);
}

static volatile char *guard_page;
static sigjmp_buf recovery_point;

static void write_guard_page(struct patchd_run *run)
{
    confirm_start(run);
    guard_page = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!sigsetjmp(recovery_point, 1))
        *guard_page = 1;
}

static void unprotect_guard_page(int)
{
    mprotect((void *)guard_page, 1, PROT_WRITE);
}

static void jump_to_recovery_point(int)
{
    siglongjmp(recovery_point, 1);
}

static void ignore_signal(int)
{
}

static void fault_and_survive(struct patchd_run *run)
{
    write_guard_page(run);
    wait_for_monitor(SURVIVAL_TICKS + 2);
}

static void fault_and_report(struct patchd_run *run)
{
    write_guard_page(run);
    report_outcome(run, PATCHD_LOADED, nullptr);
}

static void fault_and_close(struct patchd_run *run)
{
    write_guard_page(run);
    patchd_close(run);
}

static void raise_sigtrap(struct patchd_run *run)
{
    confirm_start(run);
    raise(SIGTRAP);
}

static void assert_recovers(void (*scenario)(struct patchd_run *run), int number,
                            void (*handler)(int))
{
    int status = run_process(scenario, number, (struct sigaction){.sa_handler = handler});
    assert_int_equal(WTERMSIG(status), SIGKILL);
    assert_int_equal(read_patch_health(1)->crashes, 0);
}

TEST(a_signal_that_the_process_survives_does_not_count)
{
    stage_dex(1);
    assert_recovers(write_guard_page, SIGSEGV, unprotect_guard_page);
    assert_recovers(fault_and_survive, SIGSEGV, jump_to_recovery_point);
    assert_recovers(fault_and_report, SIGSEGV, jump_to_recovery_point);
    assert_recovers(fault_and_close, SIGSEGV, jump_to_recovery_point);
    assert_recovers(raise_sigtrap, SIGTRAP, ignore_signal);
    assert_recovers(raise_sigtrap, SIGTRAP, SIG_IGN);
}

static void restore_default_action(int number)
{
    signal(number, SIG_DFL);
}

/* As Android's debuggerd handler, which waits for the dump and then sends the signal again. */
static void dump_and_resend(int number)
{
    wait_for_monitor(SURVIVAL_TICKS + 2);
    signal(number, SIG_DFL);
    raise(number);
}

static void call_abort(struct patchd_run *run)
{
    confirm_start(run);
    abort();
}

static void assert_crashes(void (*scenario)(struct patchd_run *run), int number,
                           struct sigaction previous_action)
{
    assert_int_equal(WTERMSIG(run_process(scenario, number, previous_action)), number);
    assert_int_equal(read_patch_health(1)->crashes, 1);
    run_with_default_action(confirm_start);
}

TEST(a_signal_that_kills_after_its_handler_returns_counts)
{
    stage_dex(1);
    assert_crashes(write_guard_page, SIGSEGV,
                   (struct sigaction){.sa_handler = restore_default_action});
    assert_crashes(write_guard_page, SIGSEGV, (struct sigaction){.sa_handler = dump_and_resend});
    assert_crashes(write_guard_page, SIGSEGV, (struct sigaction){.sa_handler = SIG_IGN});
    assert_crashes(write_guard_page, SIGSEGV,
                   (struct sigaction){.sa_handler = ignore_signal, .sa_flags = (int)SA_RESETHAND});
    assert_crashes(call_abort, SIGABRT, (struct sigaction){.sa_handler = ignore_signal});
    assert_crashes(call_abort, SIGABRT, (struct sigaction){.sa_handler = SIG_IGN});
}

RUN_TESTS(IN_SCRATCH(only_a_hang_loop_blocks_a_proven_patch),
          IN_SCRATCH(a_late_crash_in_every_run_blocks_an_unproven_patch),
          IN_SCRATCH(a_proven_patch_fails_only_in_the_crash_window),
          IN_SCRATCH(an_instant_fix_reopens_the_crash_window),
          IN_SCRATCH(a_signal_that_the_process_survives_does_not_count),
          IN_SCRATCH(a_signal_that_kills_after_its_handler_returns_counts))
