/* old_kernel PROGRAM...: runs a program with only the system calls that Linux 3.10 has. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define SKIP_UNLESS(test, value, skip) BPF_JUMP(BPF_JMP | (test) | BPF_K, (value), 0, (skip))
#define RETURN_ERRNO(code) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (code))

int main(int argc, char **argv)
{
    struct sock_filter instructions[] = {
        /* x86-64 system call numbers increase in the order in which the calls were added. */
        LOAD(nr),
        SKIP_UNLESS(BPF_JGT, SYS_finit_module, 1),
        RETURN_ERRNO(ENOSYS),

        SKIP_UNLESS(BPF_JEQ, SYS_openat, 3),
        LOAD(args[2]),
        SKIP_UNLESS(BPF_JSET, O_TMPFILE & ~O_DIRECTORY, 1),
        RETURN_ERRNO(EISDIR),

        LOAD(nr),
        SKIP_UNLESS(BPF_JEQ, SYS_fcntl, 4),
        LOAD(args[1]),
        SKIP_UNLESS(BPF_JGE, F_OFD_GETLK, 2),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, F_OFD_SETLKW, 1, 0),
        RETURN_ERRNO(EINVAL),

        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof instructions / sizeof *instructions, instructions};
    if (argc > 1 && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        execvp(argv[1], argv + 1);
    perror("old_kernel");
    return 1;
}
