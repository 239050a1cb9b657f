#include "cli/device/upload.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/deadline.h"
#include "base/file.h"
#include "cli/device/change.h"
#include "cli/device/precondition.h"

constexpr int LINE_WIDTH = 56; /* the columns to erase after the progress line */

struct upload_job {
    struct ipc_upload upload;
    const struct bundle *command_to_check; /* or nullptr */
};

struct progress_line {
    bool is_visible;
    bool has_started;
    unsigned percent;
};

static void show_progress(void *context, uint64_t sent, uint64_t total)
{
    struct progress_line *progress = context;
    unsigned percent = (unsigned)(sent * 100 / total);
    bool has_changed = !progress->has_started || percent != progress->percent;
    *progress = (struct progress_line){progress->is_visible, true, percent};
    if (progress->is_visible && has_changed)
        fprintf(stderr, "\r%3u%% of %" PRIu64 " KiB sent%s", percent, (total + 1023) / 1024,
                sent == total ? "; the device is applying it" : "");
}

static Patchd__Reply *send_file(struct device_session *session, const void *context,
                                struct error *error)
{
    const struct upload_job *job = context;
    if (job->command_to_check && !precondition_check(session, job->command_to_check, error))
        return nullptr;
    struct progress_line progress = {.is_visible =
                                         !session->fleet->is_multi_device && isatty(STDERR_FILENO)};
    struct ipc_upload upload = job->upload;
    upload.stall_ms = target_get_timeout(&session->target, LONG_TIMEOUT_MS);
    upload.progress = show_progress;
    upload.context = &progress;
    Patchd__Reply *reply = ipc_push(&session->connection, &upload, error);
    if (progress.is_visible && progress.has_started)
        fprintf(stderr, "\r%*s\r", LINE_WIDTH, "");
    if (reply || (error->code != ERROR_UNREACHABLE && error->code != ERROR_TIMEOUT))
        return reply;
    target_explain_error(&session->target, error);
    error_prefix(error, "the push was interrupted with %u%% sent (push again to resume)",
                 progress.percent);
    return nullptr;
}

enum exit_status upload_run(const struct arguments *arguments, struct ipc_upload upload,
                            bool is_just_signed)
{
    upload.hold = flag_is_set(arguments, "hold");
    upload.deadline = NO_DEADLINE;
    /* A file that cannot be parsed is sent too, so that the daemon refuses it and logs that. */
    struct error ignored;
    CLEANUP(file_unmap) struct span mapping = {};
    CLEANUP(bundle_close) struct bundle bundle = {};
    bool is_parsed =
        (upload.bytes.data || file_map_fd(upload.fd, &mapping, upload.name, &ignored)) &&
        bundle_open(upload.bytes.data ? upload.bytes : mapping, &bundle, &ignored) &&
        bundle_parse(&bundle, &ignored);
    const struct upload_job job = {upload,
                                   is_parsed && is_just_signed && !upload.hold ? &bundle : nullptr};
    const struct change change = {.send = send_file, .context = &job, .manifest = bundle.manifest};
    return change_run(arguments, &change);
}
