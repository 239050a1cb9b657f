#include "worker/worker.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/deadline.h"
#include "base/text.h"
#include "ipc/frame.h"
#include "store/cache.h"

constexpr int MAX_CPU_SECONDS = 600;
[[maybe_unused]] constexpr int MAX_MEMORY_MIB = 2047;

static void limit_resources(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_CPU, &(struct rlimit){MAX_CPU_SECONDS, MAX_CPU_SECONDS});
#if !defined __SANITIZE_ADDRESS__ &&                                                               \
    !defined __SANITIZE_THREAD__ /* whose shadow memory would count */
    setrlimit(RLIMIT_DATA, &(struct rlimit){MAX_MEMORY_MIB << 20, MAX_MEMORY_MIB << 20});
#endif
}

static bool run_job(const Patchd__Job *job, Patchd__JobResult *result, struct error *error)
{
    switch (job->body_case) {
    case PATCHD__JOB__BODY_PROBE:
        return worker_probe_apks(job->probe, result, error);
    case PATCHD__JOB__BODY_REBUILD:
        return worker_rebuild_patch(job->rebuild, result, error);
    case PATCHD__JOB__BODY_STAGE:
        return worker_stage_patches(job->stage, result, error);
    case PATCHD__JOB__BODY_DISCARD:
        return cache_remove(job->discard) || FAIL_ERRNO(error, "cannot remove %s", job->discard);
    default:
        return FAIL(error, ERROR_UNSUPPORTED, "the worker does not know this job");
    }
}

void worker_main(const char *daemon_pid)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* If the daemon died before the prctl, its job must not run beside the next daemon's jobs. */
    uint64_t daemon;
    if (!text_to_number(daemon_pid, INT32_MAX, &daemon) || getppid() != (pid_t)daemon)
        _exit(EXIT_FAILURE);
    prctl(PR_SET_NAME, "patchd-worker");
    limit_resources();
    struct error error;
    Patchd__JobResult result = PATCHD__JOB_RESULT__INIT;
    Patchd__Error failure = PATCHD__ERROR__INIT;
    Patchd__Job *job =
        frame_receive(JOB_SOCKET, &patchd__job__descriptor, nullptr, NO_DEADLINE, &error);
    if (!job || !run_job(job, &result, &error)) {
        failure.code = error.code;
        failure.message = error.message;
        result.error = &failure;
    }
    _exit(frame_send(JOB_SOCKET, &result, NO_DEADLINE, IGNORE_ERROR) ? EXIT_SUCCESS : EXIT_FAILURE);
}
