/* The doctor request: checks the device's configuration, and gives a remedy for each failure. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "server/requests/requests.h"

constexpr int MAX_FINDINGS = 8;
constexpr int MAX_KEY_IDS = 16;
constexpr int LOW_SPACE_MIB = 64;

struct report {
    Patchd__Findings message;
    Patchd__Finding *pointers[MAX_FINDINGS];
    Patchd__Finding findings[MAX_FINDINGS];
    char texts[MAX_FINDINGS][ERROR_MESSAGE_SIZE];
    char *key_id_pointers[MAX_KEY_IDS];
    char key_ids[MAX_KEY_IDS][KEY_ID_TEXT_SIZE];
};

PRINTF_LIKE(4, 5)
static void add_finding(struct report *report, const char *topic, bool ok, const char *format, ...)
{
    size_t index = report->message.n_findings++;
    Patchd__Finding *finding = report->pointers[index] = &report->findings[index];
    patchd__finding__init(finding);
    finding->topic = (char *)topic;
    finding->ok = ok;
    finding->message = report->texts[index];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding->message, ERROR_MESSAGE_SIZE, format, arguments);
    va_end(arguments);
    text_make_printable(finding->message);
}

static void check_mode(const struct daemon *daemon, struct report *report)
{
    if (daemon->settings.direct)
        add_finding(report, "mode", true, "direct: patchd writes into each app's directory");
    else if (geteuid() == ROOT_UID || geteuid() == SYSTEM_UID)
        add_finding(report, "mode", true,
                    "handoff: each app stages its own patch through libpatchd");
    else
        add_finding(report, "mode", false,
                    "handoff as uid %u, which libpatchd does not trust: run patchd as system",
                    (unsigned)geteuid());
}

static void add_key_id(struct report *report, const char *id)
{
    size_t count = report->message.n_key_ids;
    for (size_t i = 0; i < count; i++)
        if (text_equal(report->key_ids[i], id))
            return;
    if (count == MAX_KEY_IDS)
        return;
    report->key_id_pointers[count] = memcpy(report->key_ids[count], id, KEY_ID_TEXT_SIZE);
    report->message.n_key_ids++;
}

static void check_keys(struct daemon *daemon, struct report *report)
{
    const struct trust *trust = &daemon->device.trust;
    char keys[ERROR_MESSAGE_SIZE] = "";
    FOR_EACH (grant, &trust->grants) {
        char id[KEY_ID_TEXT_SIZE];
        if (!store_check_key(daemon->store, &grant->key, IGNORE_ERROR))
            continue;
        add_key_id(report, key_format_id(grant->key.id, id));
        text_append(keys, sizeof keys, "%s%s for %s", *keys ? ", " : "", id, grant->pattern);
    }
    char path[DEVICE_PATH_SIZE];
    if (trust->error.code)
        add_finding(report, "keys", false, "%s", trust->error.message);
    else if (!*keys)
        add_finding(report, "keys", false,
                    "no key is trusted: add a public key and its package patterns to /%s",
                    settings_get_config_path(&daemon->settings, TRUSTED_KEYS_FILE, path));
    else
        add_finding(report, "keys", true, "%s", keys);
}

static void check_device(const struct daemon *daemon, struct report *report)
{
    if (daemon->device.packages_error.code)
        add_finding(report, "packages", false, "%s; patchd needs the group package_info",
                    daemon->device.packages_error.message);
    else if (daemon->watcher.out_of_watches)
        add_finding(report, "packages", false,
                    "some directories are not watched: raise fs.inotify.max_user_watches");
    else
        add_finding(report, "packages", true, "%zu installed; users: %zu",
                    daemon->device.packages.entries.count, daemon->device.users.count);

    const struct settings *settings = &daemon->settings;
    if (settings->sdk && settings->abi_count)
        add_finding(report, "device", true, "SDK %u, first ABI %s", settings->sdk,
                    settings->abis[0]);
    else
        add_finding(report, "device", false,
                    "the SDK level or the ABIs are unknown: start patchd with --sdk and --abis");
}

static void check_storage(struct daemon *daemon, struct report *report)
{
    uint64_t free_mib = store_get_free_space(daemon->store) >> 20;
    const char *loss = store_get_last_loss(daemon->store);
    if (loss)
        add_finding(report, "recovery", false, "%s; check the storage, then restart patchd", loss);
    if (store_has_damaged_file(daemon->store))
        add_finding(
            report, "storage", false,
            "the database was lost, or damaged and set aside: push the patches again, then remove "
            "/" STORE_DIRECTORY "/damaged.db");
    else if (free_mib < LOW_SPACE_MIB)
        add_finding(report, "storage", false, "only %" PRIu64 " MiB are free on /data: free some",
                    free_mib);
    else
        add_finding(
            report, "storage", true,
            "patches take %" PRIu64 " KiB of a quota of %" PRIu64 " MiB; %" PRIu64 " MiB are free",
            (store_get_usage(daemon->store) + 1023) >> 10, daemon->settings.quota >> 20, free_mib);
}

static void check_policy(struct report *report)
{
    CLEANUP(buffer_free) struct buffer context = {};
    const char *domain = file_read("/proc/self/attr/current", 4096, &context, IGNORE_ERROR)
                             ? selinux_parse_domain((char *)context.data)
                             : nullptr;
    if (!domain)
        add_finding(report, "policy", true, "SELinux is not in use");
    else if (text_starts_with(domain, "patchd"))
        add_finding(report, "policy", true, "runs in its own SELinux domain, %s", domain);
    else
        add_finding(
            report, "policy", false,
            "runs in the SELinux domain %s, which apps may not reach: install patchd's policy",
            domain);
}

bool request_handle_doctor(struct connection *connection, const Patchd__Request *,
                           struct error *error)
{
    if (!peer_check_operator(&connection->peer, error))
        return false;
    struct report report = {.message = PATCHD__FINDINGS__INIT};
    report.message.findings = report.pointers;
    report.message.key_ids = report.key_id_pointers;
    check_mode(connection->daemon, &report);
    check_keys(connection->daemon, &report);
    check_device(connection->daemon, &report);
    check_storage(connection->daemon, &report);
    check_policy(&report);
    connection_reply(connection, PATCHD__REPLY__BODY_FINDINGS, &report.message);
    return true;
}
