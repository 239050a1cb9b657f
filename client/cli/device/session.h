/* The devices that a command runs on, and the operation that it runs. */
#pragma once

#include "cli/device/target.h"

/* The state of an operation on one device. Only that device's thread writes it. */
struct device_session {
    const struct fleet *fleet;
    struct target target;
    struct ipc_connection connection;
    bool ok;
    bool has_reported_lookup;
    struct error error;     /* valid if `ok` is false */
    Patchd__Reply *reply;   /* owned by the session; may be set even if a later step failed */
    struct buffer progress; /* one-line result message, unless progress_is_immediate */
};

typedef bool operation_function(struct device_session *session, const void *context,
                                struct error *error);

/* Both functions run in the session's thread. */
struct device_operation {
    operation_function *run; /* called once the connection is established */
    /* Optional. Called last for every session, even if connecting failed. */
    void (*finish)(struct device_session *session, const void *context);
    const void *context;
};

struct fleet {
    ARRAY_OF(struct device_session) sessions;
    bool is_multi_device; /* --all or --devices is set, even if it selects one device */
    bool json;
    const struct device_operation *operation;
    struct fleet_lookup *lookup; /* valid during fleet_run */
};
