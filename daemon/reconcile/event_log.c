#include "reconcile/event_log.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/names.h"
#include "base/text.h"
#include "common/log.h"

constexpr int MAX_OPERATOR_EVENTS = 2000;
constexpr int MAX_APP_EVENTS = 100;
constexpr int APP_BURST = 50;
constexpr int APP_INTERVAL_MS = 5000;

struct log_rate_limiter {
    uint32_t uid;
    struct rate_limiter rate_limiter;
};

/* Consumes a token of `uid`. A limiter that has all its tokens is reused for another uid. */
static bool take_log_token(struct daemon *daemon, uint32_t uid)
{
    struct log_rate_limiter *limiter = nullptr;
    int64_t now = monotonic_clock_get_ms();
    FOR_EACH (candidate, &daemon->log_rate_limiters) {
        if (candidate->uid == uid)
            return !rate_limiter_take_token(&candidate->rate_limiter, APP_BURST, APP_INTERVAL_MS);
        if (candidate->rate_limiter.refill_time <= now)
            limiter = candidate;
    }
    if (!limiter &&
        !(limiter = array_push(&daemon->log_rate_limiters, (struct log_rate_limiter){})))
        return false;
    *limiter = (struct log_rate_limiter){.uid = uid};
    return !rate_limiter_take_token(&limiter->rate_limiter, APP_BURST, APP_INTERVAL_MS);
}

void event_log_add(struct daemon *daemon, struct event event, const char *format, ...)
{
    if (!event.is_from_operator && !take_log_token(daemon, event.uid))
        return;
    char message[ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    text_make_printable(message);

    Patchd__LogEntry entry = PATCHD__LOG_ENTRY__INIT;
    entry.time = time(nullptr);
    entry.package = (char *)event.package;
    entry.number = event.number;
    entry.uid = event.uid;
    entry.event = (char *)event.name;
    entry.message = message;
    store_add_event(daemon->store, &entry, event.is_from_operator,
                    event.is_from_operator ? MAX_OPERATOR_EVENTS : MAX_APP_EVENTS);

    char subject[PACKAGE_NAME_SIZE + 32] = "";
    if (*event.package)
        text_format(subject, sizeof subject, " %s", event.package);
    if (event.number)
        text_append(subject, sizeof subject, " patch %" PRIu64, event.number);
    log_info("%s%s: %s", event.name, subject, message);
}
