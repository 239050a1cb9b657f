#include <inttypes.h>
#include <time.h>

#include "cli/commands/commands.h"
#include "cli/device/listing.h"
#include "cli/device/selection.h"
#include "cli/print.h"

static bool query_log(struct device_session *session, const void *package, struct error *error)
{
    Patchd__Query query = PATCHD__QUERY__INIT;
    query.package = (char *)package;
    session->reply = target_call(&session->target, &session->connection,
                                 REQUEST(PATCHD__REQUEST__BODY_LOG, .log = &query),
                                 PATCHD__REPLY__BODY_LOG, SHORT_TIMEOUT_MS, error);
    return session->reply != nullptr;
}

static size_t count_rows(const Patchd__Reply *reply)
{
    return reply->log->n_entries;
}

static void add_cells(const Patchd__Reply *reply, size_t index, struct table *table)
{
    const Patchd__LogEntry *entry = reply->log->entries[index];
    time_t seconds = (time_t)entry->time;
    struct tm utc_time;
    char timestamp[64];
    if (seconds == entry->time && gmtime_r(&seconds, &utc_time) &&
        strftime(timestamp, sizeof timestamp, "%Y-%m-%d %H:%M:%S", &utc_time))
        table_add_cell(table, "%s", timestamp);
    else
        table_add_cell(table, "%" PRId64, entry->time);
    table_add_cell(table, "%s", *entry->package ? entry->package : "-");
    if (entry->number)
        table_add_cell(table, "%" PRIu64, entry->number);
    else
        table_add_cell(table, "-");
    table_add_cell(table, "%" PRIu32, entry->uid);
    table_add_cell(table, "%s", entry->event);
    table_add_cell(table, "%s", entry->message);
}

static json_t *make_json(const Patchd__Reply *reply, size_t index)
{
    const Patchd__LogEntry *entry = reply->log->entries[index];
    return json_pack("{s:I, s:o, s:I, s:I, s:o, s:o}", "time", (json_int_t)entry->time, "package",
                     json_from_text(entry->package), "number", (json_int_t)entry->number, "uid",
                     (json_int_t)entry->uid, "event", json_from_text(entry->event), "message",
                     json_from_text(entry->message));
}

static const struct listing listing = {
    .json_key = "entries",
    .empty_message = "nothing is logged",
    .headings = {"TIME (UTC)", "PACKAGE", "PATCH", "UID", "EVENT", "MESSAGE"},
    .count_rows = count_rows,
    .add_cells = add_cells,
    .make_json = make_json,
};

static enum exit_status run_log(const struct arguments *arguments)
{
    return listing_run_for_package(&listing, arguments, query_log);
}

const struct command log_command = {
    .name = "log",
    .synopsis = "[PACKAGE] [OPTION...]",
    .summary = "Show what has happened, refusals included, oldest first",
    .flags = {device_flags},
    .max_operands = 1,
    .run = run_log,
};
