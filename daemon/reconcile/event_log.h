/* The event log that `patchctl log` shows. Each event goes to the store and to log_info. */
#pragma once

#include "reconcile/daemon.h"

struct event {
    const char *name;
    const char *package; /* "" if there is none, or the name is unverified */
    uint64_t number;
    uint32_t uid; /* who caused it */
    bool is_from_operator;
};

/* An event that the daemon itself causes. */
static inline struct event event_make_internal(const char *name, const char *package,
                                               uint64_t number)
{
    return (struct event){name, package, number, ROOT_UID, true};
}

/* Events of apps are limited in rate and count per uid, so they cannot evict another uid's. */
void event_log_add(struct daemon *daemon, struct event event, const char *format, ...)
    PRINTF_LIKE(3, 4);
