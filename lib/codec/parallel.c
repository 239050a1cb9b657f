#include "codec/parallel.h"

#include <pthread.h>
#include <sched.h>

#include "base/span.h"

constexpr size_t MAX_THREADS = 8;
constexpr size_t MAX_GRAPH_THREADS = 4;
constexpr size_t BYTES_PER_THREAD = 256 << 10;

struct parallel_loop {
    parallel_task task;
    void *context;
    struct error *error;
    pthread_mutex_t lock;
    cpu_set_t cores;
    size_t next_index;
    size_t end_index; /* the count, or the lowest index that failed */
};

static void *run_tasks(void *argument)
{
    struct parallel_loop *loop = argument;
    pthread_mutex_lock(&loop->lock);
    while (loop->next_index < loop->end_index) {
        size_t index = loop->next_index++;
        pthread_mutex_unlock(&loop->lock);
        struct error error;
        bool ok = loop->task(loop->context, index, &error);
        pthread_mutex_lock(&loop->lock);
        if (!ok && index < loop->end_index) {
            loop->end_index = index;
            *loop->error = error;
        }
    }
    pthread_mutex_unlock(&loop->lock);
    return nullptr;
}

static void *run_thread(void *argument)
{
    struct parallel_loop *loop = argument;
    sched_setaffinity(0, sizeof loop->cores, &loop->cores);
    return run_tasks(loop);
}

/* Starts up to `count` threads, and returns how many started. Each starts on a core other than the
 * caller's and then resets its affinity: otherwise Linux may queue a new thread behind its creator
 * for milliseconds while a core is idle. */
static size_t start_threads(struct parallel_loop *loop, pthread_t *threads, size_t count)
{
    cpu_set_t other_cores = loop->cores;
    CPU_CLR((size_t)sched_getcpu(), &other_cores);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof other_cores, &other_cores);
    size_t started_count = 0;
    /* The caller also runs tasks, so a failure to create a thread is not an error. */
    while (started_count < count &&
           !pthread_create(&threads[started_count], &attributes, run_thread, loop))
        started_count++;
    pthread_attr_destroy(&attributes);
    return started_count;
}

bool parallel_for(size_t count, parallel_task task, void *context, struct error *error)
{
    struct parallel_loop loop = {task, context, error, PTHREAD_MUTEX_INITIALIZER,
                                 .end_index = count};
    sched_getaffinity(0, sizeof loop.cores, &loop.cores);
    size_t thread_count = min_size(count, min_size((size_t)CPU_COUNT(&loop.cores), MAX_THREADS));
    pthread_t threads[MAX_THREADS];
    size_t started_count = thread_count > 1 ? start_threads(&loop, threads, thread_count - 1) : 0;
    run_tasks(&loop);
    while (started_count)
        pthread_join(threads[--started_count], nullptr);
    pthread_mutex_destroy(&loop.lock);
    return loop.end_index == count;
}

struct graph_run {
    const struct parallel_node *nodes;
    parallel_task task;
    void *context;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint32_t pending, finished; /* bit masks of tasks; a failure clears `pending` */
    bool failed;
};

/* Returns the index of the largest task whose dependencies have finished, or MAX_GRAPH_TASKS. */
static size_t find_ready_task(const struct graph_run *run)
{
    size_t best = MAX_GRAPH_TASKS;
    for (size_t i = 0; i < MAX_GRAPH_TASKS; i++)
        if (run->pending >> i & 1 && !(run->nodes[i].needs & ~run->finished) &&
            (best == MAX_GRAPH_TASKS || run->nodes[i].bytes > run->nodes[best].bytes))
            best = i;
    return best;
}

static bool run_graph_tasks(void *context, size_t, struct error *error)
{
    struct graph_run *run = context;
    bool is_first_failure = false;
    pthread_mutex_lock(&run->lock);
    while (run->pending) {
        size_t index = find_ready_task(run);
        if (index == MAX_GRAPH_TASKS) {
            pthread_cond_wait(&run->changed, &run->lock);
            continue;
        }
        run->pending &= ~(1U << index);
        pthread_mutex_unlock(&run->lock);
        bool ok = run->task(run->context, index, error);
        pthread_mutex_lock(&run->lock);
        run->finished |= 1U << index;
        if (!ok && !run->failed) {
            is_first_failure = run->failed = true;
            run->pending = 0;
        }
        pthread_cond_broadcast(&run->changed);
    }
    pthread_mutex_unlock(&run->lock);
    return !is_first_failure;
}

bool parallel_run_graph(const struct parallel_node *nodes, size_t count, parallel_task task,
                        void *context, struct error *error)
{
    struct graph_run run = {.nodes = nodes,
                            .task = task,
                            .context = context,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER,
                            .pending = (uint32_t)(((uint64_t)1 << count) - 1)};
    size_t thread_count = 1;
    for (size_t i = 0; i < count; i++)
        thread_count += nodes[i].bytes / BYTES_PER_THREAD;
    bool ok = parallel_for(min_size(thread_count, MAX_GRAPH_THREADS), run_graph_tasks, &run, error);
    pthread_cond_destroy(&run.changed);
    pthread_mutex_destroy(&run.lock);
    return ok;
}
