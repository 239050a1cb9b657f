/* The state that the reconciler and the request handlers share. Used on the loop's thread only. */
#pragma once

#include "device/watcher.h"
#include "reconcile/rate_limiter.h"
#include "store/store.h"
#include "worker/job.h"

struct daemon {
    uv_loop_t loop;
    struct settings settings;
    struct store *store;
    struct error fatal_error; /* why the loop was stopped, unless by a signal */
    struct device device;
    struct watcher watcher;
    struct job_runner job_runner;
    struct package_state *package_states; /* a linked list */
    unsigned job_count;
    uv_idle_t plan_idle;      /* active while a plan is due */
    uv_idle_cb run_due_plans; /* its callback */
    uv_timer_t plan_timer;
    ARRAY_OF(struct log_rate_limiter) log_rate_limiters;
};
