#include "cli/device/precondition.h"

#include <inttypes.h>

#include "base/text.h"
#include "cli/device/patch_status.h"

static bool check_patch_is_known(struct device_session *session, const char *package,
                                 uint64_t number, struct error *error)
{
    Patchd__Reply *reply =
        patch_status_query(&session->target, &session->connection, package, error);
    if (!reply)
        return false;
    struct patch_rows patches = patch_status_get_rows(reply);
    char numbers[ERROR_MESSAGE_SIZE / 4] = "";
    bool is_known = false;
    for (size_t i = 0; i < patches.count; i++) {
        uint64_t row_number = patches.rows[i]->number;
        is_known |= row_number == number;
        if (!i || row_number != patches.rows[i - 1]->number)
            text_append(numbers, sizeof numbers, "%s%" PRIu64, i ? ", " : "", row_number);
    }
    message_free(reply);
    return fleet_share_lookup(session, &is_known, error) &&
           (is_known ||
            FAIL(error, ERROR_NOT_FOUND,
                 "no chosen device has patch %" PRIu64 " of %s (this one has %s), so nothing was "
                 "sent: check --package and --number, or give --hold for a patch that is yet to "
                 "arrive",
                 number, package, *numbers ? numbers : "no patch of that package"));
}

static bool is_only_key(const Patchd__Findings *findings, const char *key_id)
{
    if (findings->n_key_ids)
        return findings->n_key_ids == 1 && text_equal(findings->key_ids[0], key_id);
    /* The first release of the daemon lists keys only as "ID for PATTERN, ID for PATTERN". */
    for (size_t i = 0; i < findings->n_findings; i++) {
        const Patchd__Finding *finding = findings->findings[i];
        if (!text_equal(finding->topic, "keys"))
            continue;
        const char *grant = finding->message;
        while (text_starts_with(grant, key_id)) {
            if (!(grant = strstr(grant, ", ")))
                return true;
            grant += strlen(", ");
        }
    }
    return false;
}

static bool check_spare_key(struct device_session *session, const uint8_t *key_id,
                            struct error *error)
{
    Patchd__Reply *reply = target_query_findings(&session->target, &session->connection, error);
    if (!reply)
        return false;
    char id[KEY_ID_TEXT_SIZE];
    bool is_last_key = is_only_key(reply->findings, key_format_id(key_id, id));
    message_free(reply);
    return !is_last_key ||
           FAIL(error, ERROR_REFUSED,
                "key %s is the device's last trusted key, so it was not retired: add a spare to "
                "trusted_keys, or give --hold to accept no patch until there is one",
                id);
}

bool precondition_check(struct device_session *session, const struct bundle *command,
                        struct error *error)
{
    if (command->manifest->body_case == PATCHD__MANIFEST__BODY_RETIRE)
        return check_spare_key(session, command->key_id, error);
    return check_patch_is_known(session, bundle_get_package(command), bundle_get_number(command),
                                error);
}
