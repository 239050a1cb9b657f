#include "starts.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/deadline.h"
#include "base/text.h"
#include "staging/tree.h"

enum {
    PHASE_OFFSET = 0,
    ATTEMPT_OFFSET = 13,
    START_SIZE = 30,
    /* An unconfirmed start older than this no longer makes later starts PHASE_OVERLAPPING. */
    OVERLAP_MS = 60000,
};

static void append_attempt(struct buffer *bytes, const struct attempt *attempt)
{
    buffer_u64(bytes, attempt->number);
    buffer_u32(bytes, attempt->unblock_generation);
    buffer_u32(bytes, attempt->crashes_before);
    buffer_u8(bytes, attempt->secondary);
}

enum start_status { START_UNREADABLE, START_ALIVE, START_ENDED };

static enum start_status read_start_file(int directory, const char *name, struct start *start)
{
    struct error unused;
    uint64_t size;
    AUTO_CLOSE int fd = tree_open_file(directory, name, &size, &unused);
    if (fd < 0)
        return START_UNREADABLE;
    bool alive = flock(fd, LOCK_SH | LOCK_NB) != 0;
    uint8_t bytes[START_SIZE];
    if (size != START_SIZE || !file_read_at(fd, 0, bytes, sizeof bytes, name, &unused))
        return START_UNREADABLE;
    struct cursor cursor = cursor_at((struct span){bytes, sizeof bytes}, 0);
    start->phase = cursor_u8(&cursor);
    start->pid = (int32_t)cursor_u32(&cursor);
    start->start_time = (int64_t)cursor_u64(&cursor);
    start->attempt.number = cursor_u64(&cursor);
    start->attempt.unblock_generation = cursor_u32(&cursor);
    start->attempt.crashes_before = cursor_u32(&cursor);
    start->attempt.secondary = cursor_u8(&cursor);
    return alive ? START_ALIVE : START_ENDED;
}

static void record_outcome(const struct start *start, struct health *health)
{
    char reason[64];
    if (start->phase >= PHASE_SIGNALLED) {
        text_format(reason, sizeof reason, "it crashed with signal %d",
                    start->phase - PHASE_SIGNALLED);
        health_record_failure(health, &start->attempt, FAILURE_CRASH, reason);
    } else if (start->phase == PHASE_FAILED) {
        health_record_failure(health, &start->attempt, FAILURE_CRASH, "it reported a crash");
    } else if (start->phase == PHASE_STARTING) {
        health_record_failure(health, &start->attempt, FAILURE_UNFINISHED,
                              "it hung or was killed before it was confirmed");
    } else if (start->phase == PHASE_HUNG) {
        health_record_failure(health, &start->attempt, FAILURE_HANG,
                              "it hung before it was confirmed");
    } else if (start->phase == PHASE_CONFIRMED) {
        health_record_good_start(health, &start->attempt);
    }
}

static void add_sibling(const struct start *start, struct siblings *siblings)
{
    if ((start->phase == PHASE_STARTING || start->phase == PHASE_HUNG) &&
        start->start_time > deadline_create(-OVERLAP_MS))
        siblings->starting = true;
    if (!siblings->any || !start->attempt.secondary)
        siblings->number = start->attempt.number;
    siblings->any = true;
}

/* Orders the outcomes: crashes, good starts, then the rest. A good start must not reset the count
 * after a concurrent crash, or erase a later hang. */
static int get_reap_pass(uint8_t phase)
{
    if (phase >= PHASE_SIGNALLED || phase == PHASE_FAILED)
        return 0;
    return phase == PHASE_CONFIRMED ? 1 : 2;
}

void starts_reap(int directory, struct health *health, struct siblings *siblings)
{
    *siblings = (struct siblings){0};
    AUTO_CLOSE_LISTING DIR *listing = tree_open_listing(directory);
    if (!listing)
        return;
    for (int pass = 0, remaining = 1; remaining; pass++, rewinddir(listing)) {
        remaining = 0;
        for (const char *name; (name = tree_read_name(listing));) {
            struct start start;
            enum start_status start_status = read_start_file(directory, name, &start);
            if (start_status == START_ALIVE) {
                add_sibling(&start, siblings);
            } else if (start_status == START_UNREADABLE) {
                unlinkat(directory, name, 0);
            } else if (pass < get_reap_pass(start.phase)) {
                remaining++;
            } else if (unlinkat(directory, name, 0) == 0) {
                record_outcome(&start, health);
            }
        }
    }
}

int start_create(int directory, const struct attempt *attempt, enum start_phase phase,
                 struct error *error)
{
    char name[32];
    int fd;
    unsigned serial = 0;
    do {
        text_format(name, sizeof name, "%d-%u", (int)getpid(), serial++);
        fd = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    } while (fd < 0 && errno == EEXIST);

    CLEANUP(buffer_free) struct buffer bytes = {0};
    buffer_u8(&bytes, (uint8_t)phase);
    buffer_u32(&bytes, (uint32_t)getpid());
    buffer_u64(&bytes, (uint64_t)monotonic_clock_get_ms());
    append_attempt(&bytes, attempt);
    bool ok = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0;
    if (!ok)
        error_set_errno(error, "cannot record this start in " STARTS_DIRECTORY);
    if (!ok || !buffer_check(&bytes, error) ||
        !file_write_all(fd, buffer_span(&bytes), STARTS_DIRECTORY, error))
        file_close(&fd);
    return fd;
}

void start_set_phase(int file, uint8_t phase)
{
    /* A failure is ignored: at worst the start counts as unfinished. */
    (void)!pwrite(file, &phase, sizeof phase, PHASE_OFFSET);
}

void start_set_attempt(int file, const struct attempt *attempt)
{
    CLEANUP(buffer_free) struct buffer bytes = {0};
    append_attempt(&bytes, attempt);
    if (!bytes.failed)
        (void)!pwrite(file, bytes.data, bytes.size, ATTEMPT_OFFSET);
}

unsigned starts_kill_siblings(int directory, uint64_t number)
{
    AUTO_CLOSE_LISTING DIR *listing = tree_open_listing(directory);
    unsigned count = 0;
    for (const char *name; (name = tree_read_name(listing));) {
        struct start start;
        if (read_start_file(directory, name, &start) != START_ALIVE ||
            start.attempt.number == number || start.pid <= 0 || start.pid == getpid())
            continue;
        /* This kill must not count as a failed start of that process's patch. */
        AUTO_CLOSE int file = openat(directory, name, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
        if (file >= 0 && start.phase == PHASE_STARTING)
            start_set_phase(file, PHASE_SETTLED);
        count += kill(start.pid, SIGKILL) == 0;
    }
    return count;
}
