#include "cli/device/control.h"

#include "base/text.h"

struct control {
    const char *package;
    Patchd__Control__Action action;
    bool hold;
};

static Patchd__Reply *send_control(struct device_session *session, const struct control *control,
                                   bool hold, struct error *error)
{
    Patchd__Control body = PATCHD__CONTROL__INIT;
    body.package = (char *)control->package;
    body.action = control->action;
    body.hold = hold;
    return target_call(&session->target, &session->connection,
                       REQUEST(PATCHD__REQUEST__BODY_CONTROL, .control = &body),
                       PATCHD__REPLY__BODY_STATUS, LONG_TIMEOUT_MS, error);
}

/* If this device lacks the package but another selected device has it, retries with `hold`. */
static Patchd__Reply *apply_control(struct device_session *session, const void *context,
                                    struct error *error)
{
    const struct control *control = context;
    Patchd__Reply *reply = send_control(session, control, control->hold, error);
    if (!reply && error->code != ERROR_NOT_FOUND)
        return nullptr;
    bool is_known = reply != nullptr;
    if (!fleet_share_lookup(session, &is_known, error) || reply)
        return reply;
    if (is_known)
        return send_control(session, control, true, error);
    if (control->action == PATCHD__CONTROL__ACTION__ACTION_DISABLE && !control->hold)
        text_append(error->message, sizeof error->message,
                    ": check the name, or give --hold to disable it before it is installed");
    return nullptr;
}

enum exit_status control_run(const struct arguments *arguments, Patchd__Control__Action action,
                             const char *success_message)
{
    const struct control control = {arguments->operands[0], action, flag_is_set(arguments, "hold")};
    if (check_package_name(arguments, control.package) != EXIT_DONE)
        return EXIT_USAGE;
    const struct change change = {
        .send = apply_control,
        .context = &control,
        .package = control.package,
        .success_message = success_message,
        .requires_enabled = action != PATCHD__CONTROL__ACTION__ACTION_DISABLE,
    };
    return change_run(arguments, &change);
}
