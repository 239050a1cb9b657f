#include "rebuild/task_scheduler.h"

#include "codec/hash.h"
#include "codec/parallel.h"

/* For a smaller result, starting a second thread costs more than it saves. */
constexpr size_t MIN_CONCURRENT_SIZE = 256 << 10;
constexpr size_t EXTRA_MEMORY_BUDGET = 2 << 20;

struct task_execution {
    struct rebuild_task *task;
    const struct task_work *work;
    struct block result;
    bool is_loaded;
};

bool scheduler_init(struct task_scheduler *scheduler, const struct rebuild_input *input,
                    struct error *error)
{
    *scheduler = (struct task_scheduler){
        .input = input,
        .files = calloc(input->patch->n_outputs + 1, sizeof *scheduler->files),
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .state_changed = PTHREAD_COND_INITIALIZER,
    };
    return scheduler->files || FAIL_MEMORY(error);
}

void scheduler_free(struct task_scheduler *scheduler)
{
    if (!scheduler->files)
        return;
    for (size_t i = 0; i < scheduler->input->patch->n_outputs; i++)
        output_file_free(&scheduler->files[i]);
    free(scheduler->files);
    array_free(&scheduler->tasks);
    pthread_cond_destroy(&scheduler->state_changed);
    pthread_mutex_destroy(&scheduler->mutex);
}

void scheduler_add_file(struct task_scheduler *scheduler, size_t output_index, bool is_archive,
                        size_t task_count)
{
    struct output_file *file = &scheduler->files[output_index];
    output_file_init(file, scheduler->input, output_index, is_archive);
    for (size_t i = 0; i < task_count; i++)
        array_push(&scheduler->tasks, (struct rebuild_task){
                                          .scheduler = scheduler,
                                          .file = file,
                                          .name = file->output->path,
                                          .index = scheduler->tasks.count,
                                          .output_index = output_index,
                                          .index_in_file = i,
                                          .is_last_in_file = i + 1 == task_count,
                                      });
}

static void unlock_and_notify(struct task_scheduler *scheduler)
{
    pthread_mutex_unlock(&scheduler->mutex);
    pthread_cond_broadcast(&scheduler->state_changed);
}

static bool dispatch_task(void *context, size_t index, struct error *error)
{
    struct task_scheduler *scheduler = context;
    struct rebuild_task *task = &scheduler->tasks.items[index];
    bool ok = scheduler->run_task(task, scheduler->context, error);
    pthread_mutex_lock(&scheduler->mutex);
    if (ok)
        scheduler->running_count--;
    else
        scheduler->has_failed = true;
    unlock_and_notify(scheduler);
    return ok || task->is_cancelled || FAIL_IN(error, "cannot rebuild %s", task->name);
}

bool scheduler_run(struct task_scheduler *scheduler, task_function run_task, void *context,
                   struct error *error)
{
    scheduler->run_task = run_task;
    scheduler->context = context;
    return array_check(&scheduler->tasks, error) &&
           parallel_for(scheduler->tasks.count, dispatch_task, scheduler, error);
}

void scheduler_release_memory(struct task_scheduler *scheduler, uint64_t size)
{
    pthread_mutex_lock(&scheduler->mutex);
    scheduler->reserved_memory -= size;
    unlock_and_notify(scheduler);
}

static uint64_t get_memory_budget(const struct task_scheduler *scheduler)
{
    return (uint64_t)scheduler->largest_file_size * 5 / 2 + EXTRA_MEMORY_BUDGET;
}

/* The caller holds the mutex. */
static bool can_reserve(const struct task_scheduler *scheduler, uint64_t size)
{
    return !scheduler->running_count ||
           scheduler->reserved_memory + size <= get_memory_budget(scheduler);
}

/* Unlocks the mutex, and cancels `task` if another task has failed. */
static bool finish_wait(struct rebuild_task *task, struct error *error)
{
    task->is_cancelled = task->scheduler->has_failed;
    pthread_mutex_unlock(&task->scheduler->mutex);
    return !task->is_cancelled || FAIL(error, ERROR_SYSTEM, "another file failed");
}

static bool wait_for_counter(struct rebuild_task *task, const size_t *counter, size_t value,
                             struct error *error)
{
    struct task_scheduler *scheduler = task->scheduler;
    pthread_mutex_lock(&scheduler->mutex);
    while (!scheduler->has_failed && *counter != value)
        pthread_cond_wait(&scheduler->state_changed, &scheduler->mutex);
    return finish_wait(task, error);
}

bool task_wait_for_admission(struct rebuild_task *task, struct error *error)
{
    return wait_for_counter(task, &task->scheduler->admitted_count, task->index, error);
}

bool task_reserve_memory(struct rebuild_task *task, uint64_t size, struct error *error)
{
    struct task_scheduler *scheduler = task->scheduler;
    pthread_mutex_lock(&scheduler->mutex);
    while (!scheduler->has_failed && !can_reserve(scheduler, size))
        pthread_cond_wait(&scheduler->state_changed, &scheduler->mutex);
    scheduler->reserved_memory += size;
    return finish_wait(task, error);
}

static void admit_task(struct task_scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->mutex);
    scheduler->admitted_count++;
    scheduler->running_count++;
    unlock_and_notify(scheduler);
}

/* Thread 0 loads and decodes. Thread 1 prefaults the memory that thread 0 is about to fill. */
static bool decode_or_prefault(void *context, size_t thread_index, struct error *error)
{
    struct task_execution *execution = context;
    const struct task_work *work = execution->work;
    if (!thread_index)
        return (execution->is_loaded || work->load(work->context, error)) &&
               work->decode(work->context, execution->result, error);
    if (!execution->is_loaded)
        block_populate(work->source);
    block_populate(execution->result);
    return true;
}

/* If the result does not fit the budget yet, loads the sources before reserving memory for it, so
 * that loading overlaps an earlier task's hashing and writing. */
static bool decode_result(struct task_execution *execution, struct error *error)
{
    struct rebuild_task *task = execution->task;
    const struct task_work *work = execution->work;
    uint64_t total_memory = work->source_memory + work->result_size;
    pthread_mutex_lock(&task->scheduler->mutex);
    execution->is_loaded = !can_reserve(task->scheduler, total_memory);
    pthread_mutex_unlock(&task->scheduler->mutex);
    if (!task_reserve_memory(task, work->source_memory, error) ||
        (execution->is_loaded && !work->load(work->context, error)) ||
        !task_reserve_memory(task, work->result_size, error))
        return false;
    admit_task(task->scheduler);
    bool should_prefault = work->result_size >= MIN_CONCURRENT_SIZE &&
                           total_memory <= get_memory_budget(task->scheduler);
    return block_allocate(&execution->result, work->result_size, error) &&
           parallel_for(should_prefault ? 2 : 1, decode_or_prefault, execution, error);
}

static bool check_hash(const struct task_execution *execution, struct error *error)
{
    uint8_t hash[CONTENT_HASH_SIZE];
    if (!content_hash_compute(block_get_span(execution->result), hash, error))
        return false;
    return span_equal((struct span){hash, sizeof hash}, execution->work->hash) ||
           FAIL(error, ERROR_UNTRUSTED,
                "it does not match its signed hash: the installed APK is damaged, or is not the "
                "one that the patch was made for");
}

static bool write_in_order(const struct task_execution *execution, struct error *error)
{
    struct rebuild_task *task = execution->task;
    const struct task_work *work = execution->work;
    if (!wait_for_counter(task, &task->file->written_task_count, task->index_in_file, error) ||
        !work->write(work->context, block_get_span(execution->result), error) ||
        (task->is_last_in_file && !output_file_finish(task->file, error)))
        return false;
    pthread_mutex_lock(&task->scheduler->mutex);
    task->file->written_task_count++;
    unlock_and_notify(task->scheduler);
    return true;
}

static bool write_or_check_hash(void *execution, size_t thread_index, struct error *error)
{
    return thread_index ? check_hash(execution, error) : write_in_order(execution, error);
}

bool task_execute(struct rebuild_task *task, const struct task_work *work, struct error *error)
{
    struct task_execution execution = {.task = task, .work = work};
    if (!work->decode) {
        admit_task(task->scheduler);
        return write_in_order(&execution, error);
    }
    bool ok = decode_result(&execution, error);
    if (ok) {
        scheduler_release_memory(task->scheduler, work->source_memory);
        ok = work->result_size >= MIN_CONCURRENT_SIZE
                 ? parallel_for(2, write_or_check_hash, &execution, error)
                 : check_hash(&execution, error) && write_in_order(&execution, error);
    }
    block_free(&execution.result);
    if (ok)
        scheduler_release_memory(task->scheduler, work->result_size);
    return ok;
}
