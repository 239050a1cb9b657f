/* The daemon runs the device checks. This adds the checks of the connection to the daemon. */
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/device/listing.h"
#include "cli/device/selection.h"
#include "cli/print.h"

/* Creates an empty Findings reply. message_free frees each part, so all are heap-allocated. */
static void create_findings_reply(struct device_session *session)
{
    session->reply = xcalloc(1, sizeof *session->reply);
    patchd__reply__init(session->reply);
    session->reply->body_case = PATCHD__REPLY__BODY_FINDINGS;
    session->reply->findings = xcalloc(1, sizeof *session->reply->findings);
    patchd__findings__init(session->reply->findings);
}

/* Inserts a finding at index 0. Takes ownership of `message`. */
static void prepend_finding(struct device_session *session, const char *topic, bool ok,
                            char *message)
{
    if (!session->reply)
        create_findings_reply(session);
    Patchd__Findings *findings = session->reply->findings;
    Patchd__Finding **items = xcalloc(findings->n_findings + 1, sizeof(Patchd__Finding *));
    items[0] = xcalloc(1, sizeof **items);
    patchd__finding__init(items[0]);
    items[0]->topic = xstrdup(topic);
    items[0]->ok = ok;
    items[0]->message = message;
    for (size_t i = 0; i < findings->n_findings; i++)
        items[i + 1] = findings->findings[i];
    free(findings->findings);
    findings->findings = items;
    findings->n_findings++;
}

static bool query_findings(struct device_session *session, const void *, struct error *error)
{
    if (!session->connection.welcome_reply->welcome->is_operator)
        return FAIL(error, ERROR_DENIED,
                    "patchd does not take this peer for an operator: connect as root or shell");
    session->reply = target_query_findings(&session->target, &session->connection, error);
    return session->reply != nullptr;
}

/* Through adb, a missing socket and one that rejects adbd give the same error, so this tests for
 * the socket file with the shell. */
static void check_socket(struct device_session *session)
{
    const char *argv[] = {"test", "-e", DEFAULT_SOCKET, nullptr};
    struct error ignored;
    const char *message = target_run_process(&session->target, argv, nullptr, &ignored)
                              ? DEFAULT_SOCKET
                              " is there, but takes no connection: 'adb logcat' shows whether "
                              "patchd has stopped, or SELinux denies adbd ('avc: denied')"
                              : "the shell finds no " DEFAULT_SOCKET
                                ": install patchd and its policy, or start its service";
    prepend_finding(session, "socket", false, xstrdup(message));
}

static void add_connection_findings(struct device_session *session, const void *)
{
    if (session->ok) {
        const char *release = session->connection.welcome_reply->welcome->release;
        const char *suffix =
            text_equal(release, PATCHD_RELEASE) ? "" : "; this is patchctl " PATCHD_RELEASE;
        prepend_finding(session, "connection", true,
                        format_printable("patchd %s answers%s", release, suffix));
    } else {
        if (session->target.transport == TRANSPORT_ADB && session->error.code == ERROR_NOT_FOUND)
            check_socket(session);
        prepend_finding(session, "connection", false, xstrdup(session->error.message));
    }
    const Patchd__Findings *findings = session->reply->findings;
    size_t problem_count = 0;
    for (size_t i = 0; i < findings->n_findings; i++)
        problem_count += !findings->findings[i]->ok;
    if (problem_count)
        session->ok = FAIL(&session->error, ERROR_REFUSED, "%zu %s to fix", problem_count,
                           problem_count == 1 ? "problem" : "problems");
}

static size_t count_rows(const Patchd__Reply *reply)
{
    return reply->findings->n_findings;
}

static void add_cells(const Patchd__Reply *reply, size_t index, struct table *table)
{
    const Patchd__Finding *finding = reply->findings->findings[index];
    table_add_cell(table, "%s", finding->topic);
    table_add_cell(table, "%s", finding->ok ? "ok" : "MEND");
    table_add_cell(table, "%s", finding->message);
}

static json_t *make_json(const Patchd__Reply *reply, size_t index)
{
    const Patchd__Finding *finding = reply->findings->findings[index];
    return json_pack("{s:o, s:b, s:o}", "topic", json_from_text(finding->topic), "ok", finding->ok,
                     "message", json_from_text(finding->message));
}

static const struct listing listing = {
    .json_key = "findings",
    .headings = {"CHECK", "RESULT", "FINDING"},
    .count_rows = count_rows,
    .add_cells = add_cells,
    .make_json = make_json,
};

static enum exit_status run_doctor(const struct arguments *arguments)
{
    const struct device_operation operation = {query_findings, add_connection_findings, nullptr};
    return listing_run(&listing, arguments, &operation);
}

const struct command doctor_command = {
    .name = "doctor",
    .synopsis = "[OPTION...]",
    .summary = "Check a device, and report what to fix",
    .flags = {device_flags},
    .run = run_doctor,
};
