/* Debian's libuv closes descriptors through syscall(), which ThreadSanitizer does not intercept. It
 * would then confuse the next file that gets the number with the old one, and report a race. */
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A different C name avoids libc's declaration. On the ABIs that run this suite, variadic arguments
 * are passed in the same way as fixed ones. */
long intercept_syscall(long number, long a, long b, long c, long d, long e,
                       long f) __asm__("syscall");

long intercept_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (number == SYS_close)
        return close((int)a);
    auto real = (typeof(&intercept_syscall))dlsym(RTLD_NEXT, "syscall");
    return real(number, a, b, c, d, e, f);
}
