#include "cli/device/patch_status.h"

#include <inttypes.h>

#include "base/text.h"
#include "cli/print.h"

struct patch_rows patch_status_get_rows(const Patchd__Reply *reply)
{
    if (reply->body_case == PATCHD__REPLY__BODY_PUSHED)
        return (struct patch_rows){reply->pushed->patches, reply->pushed->n_patches};
    return (struct patch_rows){reply->status->patches, reply->status->n_patches};
}

Patchd__Reply *patch_status_query(const struct target *target, struct ipc_connection *connection,
                                  const char *package, struct error *error)
{
    Patchd__Query query = PATCHD__QUERY__INIT;
    query.package = (char *)package;
    return target_call(target, connection, REQUEST(PATCHD__REQUEST__BODY_STATUS, .status = &query),
                       PATCHD__REPLY__BODY_STATUS, SHORT_TIMEOUT_MS, error);
}

const char *state_get_name(Patchd__State state)
{
    static const char *const names[] = {
        [PATCHD__STATE__STATE_STORED] = "stored",
        [PATCHD__STATE__STATE_READY] = "ready",
        [PATCHD__STATE__STATE_STAGED] = "staged",
        [PATCHD__STATE__STATE_LOADED] = "loaded",
        [PATCHD__STATE__STATE_CONFIRMED] = "confirmed",
        [PATCHD__STATE__STATE_SUPERSEDED] = "superseded",
        [PATCHD__STATE__STATE_REVOKED] = "revoked",
        [PATCHD__STATE__STATE_DISABLED] = "disabled",
        [PATCHD__STATE__STATE_BLOCKED] = "blocked",
        [PATCHD__STATE__STATE_FAILED] = "failed",
    };
    return (size_t)state < COUNT_OF(names) ? names[state] : "unknown";
}

bool state_has_reached(Patchd__State state, Patchd__State target_state)
{
    return state >= target_state && state <= PATCHD__STATE__STATE_CONFIRMED;
}

const char *patch_status_format_user(const Patchd__PatchStatus *row, char suffix[USER_SUFFIX_SIZE])
{
    *suffix = 0;
    if (row->user >= 0)
        text_format(suffix, USER_SUFFIX_SIZE, " for user %" PRId32, row->user);
    return suffix;
}

static size_t count_rows(const Patchd__Reply *reply)
{
    return patch_status_get_rows(reply).count;
}

static void add_cells(const Patchd__Reply *reply, size_t index, struct table *table)
{
    const Patchd__PatchStatus *row = patch_status_get_rows(reply).rows[index];
    table_add_cell(table, "%s", row->package);
    table_add_cell(table, "%" PRIu64, row->number);
    if (*row->identity)
        table_add_cell(table, "%" PRIu64 " (%s)", row->version_code, row->identity);
    else
        table_add_cell(table, "-");
    table_add_cell(table, "%s", *row->key ? row->key : "-");
    if (row->user < 0)
        table_add_cell(table, "-");
    else
        table_add_cell(table, "%" PRId32, row->user);
    table_add_cell(table, "%s", state_get_name(row->state));
    table_add_cell(table, "%s", row->reason);
}

static json_t *make_json(const Patchd__Reply *reply, size_t index)
{
    const Patchd__PatchStatus *row = patch_status_get_rows(reply).rows[index];
    return json_pack("{s:o, s:I, s:o, s:I, s:o, s:o, s:s, s:o}", "package",
                     json_from_text(row->package), "version_code", (json_int_t)row->version_code,
                     "base", json_from_text(row->identity), "number", (json_int_t)row->number,
                     "key", json_from_text(row->key), "user",
                     row->user < 0 ? json_null() : json_integer(row->user), "state",
                     state_get_name(row->state), "reason", json_from_text(row->reason));
}

const struct listing patch_listing = {
    .json_key = "patches",
    .empty_message = "no patches",
    .headings = {"PACKAGE", "PATCH", "BUILD", "KEY", "USER", "STATE", "REASON"},
    .count_rows = count_rows,
    .add_cells = add_cells,
    .make_json = make_json,
};
