/* `patchd --worker DAEMON-PID` reads one job from its standard input, writes the result there, and
 * exits. It opens its files and drops privileges before it parses untrusted bytes. */
#pragma once

#include "base/file.h"
#include "ipc/message.h"
#include "job.pb-c.h"

#define WORKER_OPTION "--worker"
#define STORE_DAMAGE_MESSAGE "its copy in the store is damaged: push it again"

constexpr int JOB_SOCKET = 0;
constexpr int NOBODY_UID = 9999;
constexpr int CLEANUP_TIMEOUT_MS = 500;

[[noreturn]] void worker_main(const char *daemon_pid);

/* The messages that these put in `result` are valid until the process exits. */
[[nodiscard]] bool worker_probe_apks(const Patchd__ProbeJob *job, Patchd__JobResult *result,
                                     struct error *error);
[[nodiscard]] bool worker_rebuild_patch(const Patchd__RebuildJob *job, Patchd__JobResult *result,
                                        struct error *error);
[[nodiscard]] bool worker_stage_patches(const Patchd__StageJob *job, Patchd__JobResult *result,
                                        struct error *error);
