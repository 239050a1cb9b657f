/* The store's thread: runs submitted tasks in order, and maintenance between them. */
#include "common/log.h"
#include "store/journal.h"

static void run_task(uv_work_t *request)
{
    struct shared_store *shared = request->data;
    struct store_task *task = (struct store_task *)request;
    pthread_mutex_lock(&shared->task_lock);
    /* It is closed if a damaged database could not be replaced, and the daemon is stopping. */
    task->ok = shared->thread_handle.db
                   ? task->work(&shared->thread_handle, task->context, &task->error)
                   : FAIL(&task->error, ERROR_SYSTEM, "the store is closed");
    pthread_mutex_unlock(&shared->task_lock);
}

static void on_task_done(uv_work_t *request, int)
{
    struct store_task *task = (struct store_task *)request;
    task->done(task->context, task->ok ? nullptr : &task->error);
}

void store_submit(struct store *store, struct store_task *task)
{
    task->request.data = store->shared;
    uv_queue_work(store->shared->maintenance.trigger.loop, &task->request, run_task, on_task_done);
}

/* Deletes one chunk per run, so that other tasks and the loop's writes can interleave. */
static bool run_maintenance(struct store *store, void *context, struct error *error)
{
    struct maintenance *state = context;
    /* After a failure the records stay queued for the next flush. */
    if (state->flush_journal && !journal_flush(store, error))
        log_warning("%s", error->message);
    /* On a full disk, a checkpoint lets the log reuse its space. */
    if (!bundles_delete_chunk(store, &state->unfinished, error) &&
        (!wal_checkpoint(store, error) || !bundles_delete_chunk(store, &state->unfinished, error)))
        return false;
    /* The file shrinks only at a checkpoint. */
    state->deleted_chunk_count += state->unfinished;
    if (state->unfinished)
        return wal_limit_size(store, error);
    bool checkpoint = state->checkpoint || state->deleted_chunk_count >= CHUNKS_PER_WAL_STEP;
    if (checkpoint)
        state->deleted_chunk_count = 0;
    bool ok = !checkpoint || wal_checkpoint(store, error);
    sqlite3_db_release_memory(store->db);
    return ok;
}

/* After a failure, the remaining work waits for the next trigger. */
static void on_maintenance_done(void *context, const struct error *error)
{
    struct maintenance *state = context;
    if (error && !state->failing)
        log_warning("cannot tidy the store: %s", error->message);
    state->failing = error != nullptr;
    state->running = false;
    state->unfinished &= !error;
    state->checkpoint &= state->unfinished;
}

/* Runs just before the loop polls, so maintenance is queued after any sync that a peer awaits. */
static void submit_maintenance(uv_prepare_t *trigger)
{
    struct store *store = trigger->data;
    struct maintenance *state = &store->shared->maintenance;
    if (state->running)
        return;
    state->checkpoint |= store->wal_size >= WAL_STEP_SIZE;
    state->flush_journal = store->has_queued_records;
    if (!state->checkpoint && !state->unfinished && !store->has_new_deletions &&
        !state->flush_journal)
        return;
    store->has_queued_records = false;
    store->wal_size = 0;
    store->has_new_deletions = false;
    state->running = true;
    store_submit(store, &state->task);
}

void store_start_thread(struct store *store, uv_loop_t *loop)
{
    /* With one thread, tasks run in submission order. */
    setenv("UV_THREADPOOL_SIZE", "1", true);
    struct maintenance *state = &store->shared->maintenance;
    state->task =
        (struct store_task){.work = run_maintenance, .done = on_maintenance_done, .context = state};
    /* Finishes the previous daemon's maintenance, and does the sync that starts a new log. */
    state->checkpoint = true;
    uv_prepare_init(loop, &state->trigger);
    state->trigger.data = store;
    uv_prepare_start(&state->trigger, submit_maintenance);
}

void store_stop_thread(struct store *store)
{
    uv_close((uv_handle_t *)&store->shared->maintenance.trigger, nullptr);
}
