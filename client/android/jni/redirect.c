#include "redirect.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/span.h"
#include "thunks.h"

/* From ART's modifiers.h. */
enum {
    DONT_COMPILE_IN_SDK_26 = 0x01000000,
    DONT_COMPILE = 0x02000000,
    SKIPS_ENTRY_POINT = 0x40000000, /* kAccFastInterpreterToInterpreterInvoke, in SDK 29 to 32 */
};
enum { MAX_PINS = 512, FIRST_CHECK_US = 1000, MAX_CHECK_US = 1000000 };

/* A method whose entry point is kept at `entry`, even if ART overwrites it. */
struct pin {
    char *method;
    void *entry;
    bool was_compilable;
};

struct table {
    struct table *previous;
    struct route routes[THUNK_COUNT];
};

static struct art_layout art;
static char *thunks;
/* A thread may be in a thunk at any time, so no thunk is reassigned and no table is freed. */
static struct route originals[THUNK_COUNT];
static struct table *tables;
static unsigned thunk_count;
static struct route *routes = originals;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* guards the variables below */
static struct pin pins[2 * MAX_PINS];                     /* holds two patches during a switch */
static size_t pin_count;
static bool watchdog_running;
static unsigned check_interval_us;

static uint32_t *get_flags_address(char *method)
{
    return (uint32_t *)(void *)(method + art.method_flags);
}

static void **get_entry_address(char *method)
{
    return (void **)(void *)(method + art.entry);
}

static uint32_t get_dont_compile_flag(void)
{
    return art.sdk == 26 ? DONT_COMPILE_IN_SDK_26 : DONT_COMPILE;
}

static void apply_pin(const struct pin *pin)
{
    __atomic_fetch_or(get_flags_address(pin->method), get_dont_compile_flag(), __ATOMIC_SEQ_CST);
    __atomic_store_n(get_entry_address(pin->method), pin->entry, __ATOMIC_SEQ_CST);
    if (art.sdk >= 29 && art.sdk <= 32 && pin->entry != art.interpreter)
        __atomic_fetch_and(get_flags_address(pin->method), ~(uint32_t)SKIPS_ENTRY_POINT,
                           __ATOMIC_SEQ_CST);
}

/* Sets the interpreter's entry point, because the JIT may have freed the method's former code. */
static void release_pin(const struct pin *pin)
{
    __atomic_store_n(get_entry_address(pin->method), art.interpreter, __ATOMIC_SEQ_CST);
    if (pin->was_compilable)
        __atomic_fetch_and(get_flags_address(pin->method), ~get_dont_compile_flag(),
                           __ATOMIC_SEQ_CST);
}

/* ART overwrites an entry point, without notification, when a pending compilation ends or a class
 * is initialized. This thread restores the pinned ones at exponentially growing intervals. */
static void *run_watchdog(void *unused)
{
    pthread_mutex_lock(&mutex);
    while (pin_count) {
        unsigned wait_us = check_interval_us;
        check_interval_us = (unsigned)min_size(2 * (size_t)check_interval_us, MAX_CHECK_US);
        pthread_mutex_unlock(&mutex);
        usleep(wait_us);
        pthread_mutex_lock(&mutex);
        for (size_t i = 0; i < pin_count; i++)
            apply_pin(&pins[i]);
    }
    watchdog_running = false;
    pthread_mutex_unlock(&mutex);
    return unused;
}

static bool start_watchdog(struct error *error)
{
    pthread_t thread;
    check_interval_us = FIRST_CHECK_US;
    if (watchdog_running)
        return true;
    if (pthread_create(&thread, NULL, run_watchdog, NULL))
        return FAIL(error, ERROR_SYSTEM, "cannot start a thread");
    pthread_detach(thread);
    watchdog_running = true;
    return true;
}

bool redirect_prepare(const struct art_layout *layout, struct error *error)
{
    art = *layout;
    thunks = thunks_create(&routes, error);
    return thunks;
}

/* Finds or allocates the thunk for `method`. Returns its index, or THUNK_COUNT if none is free. */
static unsigned get_thunk_index(char *method)
{
    unsigned index = 0;
    while (index < thunk_count && originals[index].method != method)
        index++;
    if (index == thunk_count && index < THUNK_COUNT)
        originals[thunk_count++] = (struct route){method, &art.interpreter};
    return index;
}

static void pin_method(char *method, void *entry)
{
    size_t index = 0;
    while (index < pin_count && pins[index].method != method)
        index++;
    if (index == pin_count)
        pins[pin_count++] =
            (struct pin){method, entry, !(*get_flags_address(method) & get_dont_compile_flag())};
    if (entry != art.interpreter)
        pins[index].entry = entry;
    apply_pin(&pins[index]);
}

/* Activates `table`, and releases the pin of every method that is not in `retained`. */
static void activate_table(struct route *table, const struct redirection *retained, size_t count)
{
    __atomic_store_n(&routes, table, __ATOMIC_SEQ_CST);
    for (size_t i = pin_count; i-- > 0;) {
        size_t found = 0;
        while (found < count && retained[found].method != pins[i].method)
            found++;
        if (found == count) {
            release_pin(&pins[i]);
            pins[i] = pins[--pin_count];
        }
    }
}

bool redirect_set_methods(const struct redirection *redirections, size_t count, struct error *error)
{
    if (count > MAX_PINS)
        return FAIL(error, ERROR_LIMIT, "it concerns more than %d methods", MAX_PINS);
    for (size_t i = 0; i < count; i++)
        if (redirections[i].substitute && get_thunk_index(redirections[i].method) == THUNK_COUNT)
            return FAIL(error, ERROR_LIMIT, "this process has had %d methods replaced already",
                        THUNK_COUNT);
    /* The active table needs a route for each new thunk before a method points to that thunk. */
    for (unsigned i = 0; i < thunk_count; i++)
        if (!routes[i].method)
            routes[i] = originals[i];
    struct table *table = malloc(sizeof *table);
    if (!table)
        return FAIL_MEMORY(error);
    table->previous = tables;
    tables = table;
    memcpy(table->routes, originals, sizeof originals);
    pthread_mutex_lock(&mutex);
    bool ok = start_watchdog(error);
    for (size_t i = 0; ok && i < count; i++) {
        char *method = redirections[i].method, *substitute = redirections[i].substitute;
        if (substitute)
            table->routes[get_thunk_index(method)] =
                (struct route){substitute, get_entry_address(substitute)};
        pin_method(method, substitute ? thunks_get_entry(thunks, get_thunk_index(method))
                                      : art.interpreter);
    }
    if (ok)
        activate_table(table->routes, redirections, count);
    pthread_mutex_unlock(&mutex);
    return ok;
}

void redirect_restore_methods(void)
{
    pthread_mutex_lock(&mutex);
    activate_table(originals, NULL, 0);
    pthread_mutex_unlock(&mutex);
}

void redirect_clear_flags(char *method, uint32_t flags)
{
    __atomic_fetch_and(get_flags_address(method), ~flags, __ATOMIC_SEQ_CST);
}
