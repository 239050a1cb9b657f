/* Minimal replacements for init, zygote, logd and toybox in the guest. argv[0] selects the tool. */
#include <fcntl.h>
#include <ftw.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

static const char LABEL[] = "security.selinux";

static void require(bool succeeded, const char *subject)
{
    if (succeeded)
        return;
    perror(subject);
    exit(1);
}

static void set_context(const char *attribute, const char *context)
{
    int fd = open(attribute, O_WRONLY | O_CLOEXEC);
    require(fd >= 0 && write(fd, context, strlen(context) + 1) > 0, context);
    close(fd);
}

/* UID GID[,GID...] */
static void set_credentials(const char *user, char *groups)
{
    gid_t ids[8] = {};
    size_t count = 0;
    for (const char *id; count < 8 && (id = strsep(&groups, ","));)
        ids[count++] = (gid_t)strtoul(id, nullptr, 10);
    require(!setgroups(count - 1, ids + 1) && !setgid(ids[0]) &&
                !setuid((uid_t)strtoul(user, nullptr, 10)),
            user);
}

/* PATH LABEL MODE: returns a bound socket with the SELinux context `domain`. */
static int bind_socket(int type, const char *domain, char **argv)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", argv[0]);
    set_context("/proc/self/attr/sockcreate", domain);
    int fd = socket(AF_UNIX, type, 0);
    unlink(argv[0]);
    require(fd >= 0 && !bind(fd, (struct sockaddr *)&address, sizeof address) &&
                !setxattr(argv[0], LABEL, argv[1], strlen(argv[1]) + 1, 0) &&
                !chmod(argv[0], (mode_t)strtoul(argv[2], nullptr, 8)),
            argv[0]);
    return fd;
}

/* runas CONTEXT UID GIDS PROGRAM... */
static void run_as(char **argv)
{
    set_context("/proc/self/attr/exec", argv[0]);
    set_credentials(argv[1], argv[2]);
    require(!execv(argv[3], argv + 3), argv[3]);
}

/* listen DOMAIN PATH LABEL MODE PROGRAM...: like init, leaves the listen() call to the service. */
static void pass_socket(char **argv)
{
    char *variable;
    require(asprintf(&variable, "ANDROID_SOCKET_%s=%d", basename(argv[1]),
                     bind_socket(SOCK_STREAM, argv[0], argv + 1)) > 0,
            "asprintf");
    putenv(variable);
    require(!execv(argv[4], argv + 4), argv[4]);
}

/* execute PROGRAM...: executes it with the policy's default transition from this domain. */
static void execute_program(char **argv)
{
    umask(077);
    require(!execv(argv[0], argv), argv[0]);
}

/* logd PATH LABEL MODE: prints each entry's tag and text. */
static void serve_log(char **argv)
{
    constexpr int TAG_OFFSET = 12;
    int fd = bind_socket(SOCK_DGRAM, "u:r:logd:s0", argv);
    for (;;) {
        char entry[5000] = {};
        require(read(fd, entry, sizeof entry - 2) > TAG_OFFSET, argv[0]);
        const char *tag = entry + TAG_OFFSET;
        dprintf(STDOUT_FILENO, "%s: %s\n", tag, tag + strlen(tag) + 1);
    }
}

static const char *new_label;

static int relabel(const char *path, const struct stat *, int, struct FTW *)
{
    return lsetxattr(path, LABEL, new_label, strlen(new_label) + 1, 0);
}

/* chcon [-R] CONTEXT PATH... */
static void change_labels(char **argv)
{
    bool recursive = !strcmp(argv[0], "-R");
    argv += recursive;
    new_label = *argv++;
    for (; *argv; argv++)
        require(
            !(recursive ? nftw(*argv, relabel, 16, FTW_PHYS) : relabel(*argv, nullptr, 0, nullptr)),
            *argv);
}

/* labels PATH... */
static void print_labels(char **argv)
{
    for (; *argv; argv++) {
        char label[256] = {};
        require(lgetxattr(*argv, LABEL, label, sizeof label - 1) > 0, *argv);
        puts(label);
    }
}

/* load PATH: maps a library as the dynamic linker does. */
static void load_library(char **argv)
{
    int fd = open(argv[0], O_RDONLY | O_CLOEXEC);
    require(fd >= 0 && mmap(nullptr, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) != MAP_FAILED,
            argv[0]);
}

/* Applies `action` to fsync and fdatasync in this process and its children. Returns the result of
 * seccomp(). */
static int filter_syncs(unsigned action, unsigned flags)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fsync, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fdatasync, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, action),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    int result = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    require(result >= 0, "seccomp");
    return result;
}

/* nosync PROGRAM...: its syncs do nothing, and succeed. */
static void skip_syncs(char **argv)
{
    filter_syncs(SECCOMP_RET_ERRNO, 0); /* with an errno of 0 */
    require(!execv(argv[0], argv), argv[0]);
}

/* dieatsync PATH PROGRAM...: once PATH exists, a sync kills the process group instead. */
static void die_at_sync(char **argv)
{
    int listener = filter_syncs(SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER);
    if (fork())
        require(!execv(argv[1], argv + 1), argv[1]);
    for (;;) {
        struct seccomp_notif call = {};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call))
            continue;
        if (!unlink(argv[0]))
            kill(0, SIGKILL);
        struct seccomp_notif_resp response = {.id = call.id,
                                              .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(char **argv);
    } tools[] = {
        {"runas", run_as},      {"listen", pass_socket},  {"execute", execute_program},
        {"logd", serve_log},    {"chcon", change_labels}, {"labels", print_labels},
        {"load", load_library}, {"nosync", skip_syncs},   {"dieatsync", die_at_sync},
    };
    for (size_t i = 0; argc > 1 && i < sizeof tools / sizeof *tools; i++) {
        if (!strcmp(basename(argv[0]), tools[i].name)) {
            tools[i].run(argv + 1);
            return 0;
        }
    }
    return 2;
}
