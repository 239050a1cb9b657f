/* Fault injection, preloaded into the daemon, its workers and the app. They share a countdown of
 * file-system calls in the file $FAULT_PLAN. The call that reaches 0 fails, or kills its
 * process. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

static struct {
    atomic_int countdown;
    int error;        /* the errno to inject, or 0 for SIGKILL */
    int count_writes; /* whether modifying calls are counted, or the others */
    uid_t user;       /* only this fsuid's calls are counted; 0 for all */
} *plan;

__attribute__((constructor)) static void map_plan(void)
{
    const char *path = getenv("FAULT_PLAN");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    void *mapping = mmap(nullptr, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapping == MAP_FAILED)
        abort();
    close(fd);
    plan = mapping;
}

static bool should_inject(bool is_write)
{
    if (!plan || is_write != plan->count_writes ||
        (plan->user && (uid_t)setfsuid((uid_t)-1) != plan->user) ||
        atomic_fetch_sub(&plan->countdown, 1) != 1)
        return false;
    if (!plan->error)
        raise(SIGKILL);
    errno = plan->error;
    return true;
}

static bool is_file(int fd)
{
    struct statx status;
    return fd > STDERR_FILENO && statx(fd, "", AT_EMPTY_PATH, STATX_TYPE, &status) == 0 &&
           S_ISREG(status.stx_mode);
}

/* The wrapper has a different C name, to avoid libc's declarations and redirections. A constructor
 * resolves the real symbol, because dlsym can deadlock in libuv's signal handler; only a call from
 * an earlier constructor resolves it on demand. */
#define WRAP_AS(type, failure, name, parameters, condition, ...)                                   \
    EXPORT type wrap_##name parameters __asm__(#name);                                             \
    static __typeof__(wrap_##name) *real_##name;                                                   \
    __attribute__((constructor)) static void resolve_##name(void)                                  \
    {                                                                                              \
        real_##name = dlsym(RTLD_NEXT, #name);                                                     \
    }                                                                                              \
    type wrap_##name parameters                                                                    \
    {                                                                                              \
        if (!real_##name)                                                                          \
            resolve_##name();                                                                      \
        return (condition) ? (failure) : real_##name(__VA_ARGS__);                                 \
    }
#define WRAP(type, ...) WRAP_AS(type, -1, __VA_ARGS__)

/* On the ABIs that run this suite, a variadic mode is passed as a fixed one is. */
WRAP(int, open64, (const char *a, int b, int c), should_inject(b &O_CREAT), a, b, c)
WRAP(int, openat64, (int a, const char *b, int c, int d), should_inject(c &O_CREAT), a, b, c, d)
WRAP(ssize_t, write, (int a, const void *b, size_t c), is_file(a) && should_inject(true), a, b, c)
WRAP(ssize_t, pwrite64, (int a, const void *b, size_t c, off_t d), should_inject(true), a, b, c, d)
WRAP(ssize_t, sendfile64, (int a, int b, off_t *c, size_t d), should_inject(true), a, b, c, d)
WRAP(int, ftruncate64, (int a, off_t b), should_inject(true), a, b)
WRAP(int, fsync, (int a), should_inject(true), a)
WRAP(int, fdatasync, (int a), should_inject(true), a)
WRAP(int, fchown, (int a, uid_t b, gid_t c), should_inject(true), a, b, c)
WRAP(int, fchmod, (int a, mode_t b), should_inject(true), a, b)
WRAP(int, mkdir, (const char *a, mode_t b), should_inject(true), a, b)
WRAP(int, mkdirat, (int a, const char *b, mode_t c), should_inject(true), a, b, c)
WRAP(int, renameat, (int a, const char *b, int c, const char *d), should_inject(true), a, b, c, d)
WRAP(int, rmdir, (const char *a), should_inject(true), a)
WRAP(int, unlink, (const char *a), should_inject(true), a)
WRAP(int, unlinkat, (int a, const char *b, int c), should_inject(true), a, b, c)

WRAP(ssize_t, read, (int a, void *b, size_t c), is_file(a) && should_inject(false), a, b, c)
WRAP(ssize_t, pread64, (int a, void *b, size_t c, off_t d), should_inject(false), a, b, c, d)
WRAP(int, access, (const char *a, int b), should_inject(false), a, b)
WRAP(int, faccessat, (int a, const char *b, int c, int d), should_inject(false), a, b, c, d)
WRAP(int, stat64, (const char *a, void *b), should_inject(false), a, b)
WRAP(int, lstat64, (const char *a, void *b), should_inject(false), a, b)
WRAP(int, fstat64, (int a, void *b), is_file(a) && should_inject(false), a, b)
WRAP(int, fstatat64, (int a, const char *b, void *c, int d), should_inject(false), a, b, c, d)
WRAP(int, statvfs64, (const char *a, void *b), should_inject(false), a, b)
WRAP(ssize_t, fgetxattr, (int a, const char *b, void *c, size_t d), should_inject(false), a, b, c,
     d)
WRAP(int, flock, (int a, int b), b != LOCK_UN && should_inject(false), a, b)
WRAP(int, sync_file_range, (int a, off_t b, off_t c, unsigned d), should_inject(false), a, b, c, d)
WRAP_AS(void *, nullptr, opendir, (const char *a), should_inject(false), a)
WRAP_AS(void *, nullptr, fdopendir, (int a), should_inject(false), a)
WRAP_AS(void *, nullptr, readdir64, (void *a), should_inject(false), a)
WRAP_AS(void *, MAP_FAILED, mmap64, (void *a, size_t b, int c, int d, int e, off_t f),
        e >= 0 && should_inject(false), a, b, c, d, e, f)
