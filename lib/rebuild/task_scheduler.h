/* Runs the tasks of a rebuild in parallel. A task loads its sources, decodes one result, and then
 * hashes and writes that result concurrently.
 *
 * Tasks are admitted (reserve their memory) in index order, and the tasks of one file write in
 * index order. A task waits only for earlier tasks, so there is no deadlock. Reservations stay
 * within a budget, unless no other task is running. When a task fails, all waiting tasks are
 * cancelled. */
#pragma once

#include "base/array.h"
#include "codec/block.h"
#include "rebuild/output_file.h"

struct rebuild_task {
    struct task_scheduler *scheduler;
    struct output_file *file;
    const char *name; /* for error messages; initially the file's path */
    size_t index, output_index, index_in_file;
    bool is_last_in_file, is_cancelled;
};

/* Calls task_wait_for_admission and then task_execute. */
typedef bool (*task_function)(struct rebuild_task *task, void *context, struct error *error);

struct task_scheduler {
    const struct rebuild_input *input;
    struct output_file *files; /* one for each of the patch's outputs */
    ARRAY_OF(struct rebuild_task) tasks;
    size_t largest_file_size; /* of a result or a source; the caller sets it to scale the budget */
    task_function run_task;
    void *context;

    pthread_mutex_t mutex; /* guards the fields below, and each file's written_task_count */
    pthread_cond_t state_changed;
    uint64_t reserved_memory;
    size_t admitted_count;
    size_t running_count; /* admitted and not yet finished */
    bool has_failed;
};

/* scheduler_free is safe after a failure, and on a zeroed scheduler. */
[[nodiscard]] bool scheduler_init(struct task_scheduler *scheduler,
                                  const struct rebuild_input *input, struct error *error);
void scheduler_free(struct task_scheduler *scheduler);
/* Initializes the file for an output and appends `task_count` tasks, at least 1, that write it. */
void scheduler_add_file(struct task_scheduler *scheduler, size_t output_index, bool is_archive,
                        size_t task_count);
/* Calls `run_task` for every task. `error` comes from a task that failed, never a cancelled one. */
[[nodiscard]] bool scheduler_run(struct task_scheduler *scheduler, task_function run_task,
                                 void *context, struct error *error);
void scheduler_release_memory(struct task_scheduler *scheduler, uint64_t size);

struct task_work {
    size_t result_size;
    struct span hash;       /* the signed hash of the result; see content_hash_compute */
    uint64_t source_memory; /* peak memory of `load` and `decode`, excluding the result */
    struct block source;    /* the memory that `load` fills, to prefault; may be empty */
    void *context;
    bool (*load)(void *context, struct error *error);
    /* Also frees what `load` read. If nullptr, only `write` is called, with an empty result. */
    bool (*decode)(void *context, struct block result, struct error *error);
    /* May run before the hash is checked. The scheduler finishes the file after its last task. */
    bool (*write)(void *context, struct span result, struct error *error);
};

/* Waits until all earlier tasks are admitted. No later task is admitted until task_execute. */
[[nodiscard]] bool task_wait_for_admission(struct rebuild_task *task, struct error *error);
/* Waits until `size` bytes fit the budget, and reserves them until scheduler_release_memory. Call
 * it only between task_wait_for_admission and task_execute. */
[[nodiscard]] bool task_reserve_memory(struct rebuild_task *task, uint64_t size,
                                       struct error *error);
[[nodiscard]] bool task_execute(struct rebuild_task *task, const struct task_work *work,
                                struct error *error);
