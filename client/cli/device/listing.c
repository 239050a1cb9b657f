#include "cli/device/listing.h"

#include "cli/print.h"

static size_t get_row_count(const struct listing *listing, const struct device_session *session)
{
    return session->reply ? listing->count_rows(session->reply) : 0;
}

static void print_document(const struct listing *listing, const struct fleet *fleet)
{
    json_t *rows = json_array();
    FOR_EACH (session, &fleet->sessions)
        for (size_t i = 0; i < get_row_count(listing, session); i++) {
            json_t *row = json_pack("{s:o}", "device", json_from_text(session->target.name));
            json_object_update_new(row, listing->make_json(session->reply, i));
            json_array_append_new(rows, row);
        }
    json_t *document = json_pack("{s:o}", listing->json_key, rows);
    if (fleet->is_multi_device) {
        json_t *devices = json_array();
        FOR_EACH (session, &fleet->sessions)
            json_array_append_new(devices, json_pack("{s:o, s:b, s:o}", "device",
                                                     json_from_text(session->target.name), "ok",
                                                     session->ok, "message",
                                                     json_from_text(session_get_message(session))));
        json_object_set_new(document, "devices", devices);
    }
    print_json(document);
}

static void start_row(struct table *table, const struct fleet *fleet, const char *device)
{
    table_add_row(table);
    if (fleet->is_multi_device)
        table_add_cell(table, "%s", device);
}

static void add_rows(const struct listing *listing, const struct device_session *session,
                     struct table *table)
{
    size_t count = get_row_count(listing, session);
    for (size_t i = 0; i < count; i++) {
        start_row(table, session->fleet, session->target.name);
        listing->add_cells(session->reply, i, table);
    }
    if (count)
        return;
    start_row(table, session->fleet, session->target.name);
    if (session->ok)
        table_add_cell(table, "%s", listing->empty_message);
    else
        table_add_cell(table, "error: %s", session->error.message);
}

static void print_table(const struct listing *listing, const struct fleet *fleet)
{
    struct table table = {};
    if (fleet->is_multi_device || get_row_count(listing, fleet->sessions.items)) {
        start_row(&table, fleet, "DEVICE");
        for (size_t i = 0; i < COUNT_OF(listing->headings) && listing->headings[i]; i++)
            table_add_cell(&table, "%s", listing->headings[i]);
    }
    FOR_EACH (session, &fleet->sessions)
        add_rows(listing, session, &table);
    table_print(&table);
}

void listing_print(const struct listing *listing, const struct fleet *fleet)
{
    /* Without a reply, a single device has only its error, which fleet_finish prints. */
    if (!fleet->sessions.count || (!fleet->is_multi_device && !fleet->sessions.items->reply))
        return;
    if (fleet->json)
        print_document(listing, fleet);
    else
        print_table(listing, fleet);
}

enum exit_status listing_run(const struct listing *listing, const struct arguments *arguments,
                             const struct device_operation *operation)
{
    struct fleet fleet;
    enum exit_status status = fleet_run(arguments, operation, &fleet);
    listing_print(listing, &fleet);
    fleet_finish(&fleet);
    return status;
}

enum exit_status listing_run_for_package(const struct listing *listing,
                                         const struct arguments *arguments,
                                         operation_function *query)
{
    const char *package = arguments->operands[0];
    if (check_package_name(arguments, package) != EXIT_DONE)
        return EXIT_USAGE;
    const struct device_operation operation = {.run = query, .context = package ? package : ""};
    return listing_run(listing, arguments, &operation);
}
