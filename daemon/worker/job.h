/* The daemon's side of a worker: spawns the process and exchanges one job, without blocking. */
#pragma once

#include <uv.h>

#include "base/buffer.h"
#include "job.pb-c.h"

struct job_runner {
    uv_loop_t *loop;
    struct job *spare_worker; /* started ahead of its job, or nullptr */
};

struct job_request {
    const Patchd__Job *job;
    int timeout_ms;
    /* Optional. Appends the next bytes to send after the job, or none at the end. */
    bool (*feed)(void *context, struct buffer *bytes, struct error *error);
    /* Called once, asynchronously. `result` is never nullptr; `error` is nullptr on success. */
    void (*done)(void *context, const Patchd__JobResult *result, const struct error *error);
    void *context;
    /* Another job will probably follow, so start a spare worker while this one runs. */
    bool needs_spare;
};

/* Returns nullptr, and never calls `done`, if no worker could be started. */
[[nodiscard]] struct job *job_start(struct job_runner *runner, const struct job_request *request,
                                    struct error *error);
/* Kills the worker. `done` is still called, with `error`. */
void job_abort(struct job *job, const struct error *error);
void job_stop_spare(struct job_runner *runner);
