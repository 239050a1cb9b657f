#include "common/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "ipc/frame.h"

#define LOGD_SOCKET "dev/socket/logdw"

constexpr int MAIN_LOG = 0;
constexpr int LINE_SIZE = 1200;

/* Sends a datagram in liblog's format, since a static executable cannot link liblog. */
static void send_to_logd(uint8_t priority, const char *line)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    CLEANUP(buffer_free) struct buffer datagram = {};
    buffer_u8(&datagram, MAIN_LOG);
    buffer_u16(&datagram, (uint16_t)gettid());
    buffer_u32(&datagram, (uint32_t)now.tv_sec);
    buffer_u32(&datagram, (uint32_t)now.tv_nsec);
    buffer_u8(&datagram, priority);
    buffer_append(&datagram, "patchd", sizeof "patchd");
    buffer_append(&datagram, line, strlen(line) + 1);

    const struct sockaddr_un logd = {AF_UNIX, LOGD_SOCKET};
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0) {
        sendto(fd, datagram.data, datagram.size, 0, (const struct sockaddr *)&logd, sizeof logd);
        close(fd);
    }
}

void log_write(enum log_priority priority, const char *format, ...)
{
    char line[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    text_make_printable(line);
    fprintf(stderr, "patchd: %s\n", line);
    send_to_logd((uint8_t)priority, line);
}
