/* Runs tasks on several threads, including the caller's, and returns when all have finished. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

typedef bool (*parallel_task)(void *context, size_t index, struct error *error);

/* Runs `task` for each index below `count`. Tasks start in index order, so one may wait for an
 * earlier one. None starts after a failure; `error` is that of the lowest index that failed. */
[[nodiscard]] bool parallel_for(size_t count, parallel_task task, void *context,
                                struct error *error);

constexpr int MAX_GRAPH_TASKS = 32;

struct parallel_node {
    uint32_t needs; /* bit mask of the tasks that must finish first; must be acyclic */
    size_t bytes;   /* input size; among the ready tasks, the largest starts first */
};

/* Runs `task` for each of `count` nodes in dependency order. The number of threads grows with the
 * nodes' sizes. None starts after a failure; `error` is that of the first task to fail. */
[[nodiscard]] bool parallel_run_graph(const struct parallel_node *nodes, size_t count,
                                      parallel_task task, void *context, struct error *error);
