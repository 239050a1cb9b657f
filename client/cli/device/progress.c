#include "cli/device/progress.h"

#include <inttypes.h>

#include "cli/device/patch_status.h"
#include "cli/print.h"

bool progress_is_immediate(const struct device_session *session)
{
    return !session->fleet->is_multi_device && !session->fleet->json;
}

void progress_report(struct device_session *session, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    AUTO_FREE char *text = vformat_printable(format, values);
    va_end(values);
    if (progress_is_immediate(session)) {
        puts(text);
        fflush(stdout);
    } else {
        buffer_printf(&session->progress, "%s%s", session->progress.size ? "; " : "", text);
    }
}

void progress_report_patch(struct device_session *session, const Patchd__PatchStatus *row)
{
    char user[USER_SUFFIX_SIZE];
    const char *directory = progress_is_immediate(session) ? row->directory : "";
    progress_report(session, "patch %" PRIu64 " is %s%s%s%s%s%s", row->number,
                    state_get_name(row->state), patch_status_format_user(row, user),
                    *directory ? " in " : "", directory, *row->reason ? ": " : "", row->reason);
}

void progress_print_row(struct device_session *session, const void *)
{
    const struct fleet *fleet = session->fleet;
    if (!fleet->is_multi_device || fleet->json)
        return;
    size_t width = 0;
    FOR_EACH (other, &fleet->sessions)
        width = max_size(width, strlen(other->target.name));
    print_line("%-*s  %-5s  %s", (int)width, session->target.name, session->ok ? "ok" : "error",
               session_get_message(session));
    fflush(stdout);
}
