#include "reconcile/quota.h"

#include <inttypes.h>

#include "plan/plan.h"
#include "reconcile/event_log.h"
#include "reconcile/snapshot_loader.h"

constexpr int MAX_UNNEEDED_PAYLOADS = 14;
constexpr int ABANDONED_UPLOAD_SECONDS = 60;

static void drop_payload(struct daemon *daemon, const struct package_snapshot *snapshot,
                         const struct patch_snapshot *patch)
{
    if (store_drop_payload(daemon->store, snapshot->package, patch->number, IGNORE_ERROR) &&
        !plan_is_withdrawn(patch))
        event_log_add(daemon, event_make_internal("collected", snapshot->package, patch->number),
                      "removed from the store to make room");
}

static bool is_unneeded(const struct package_snapshot *snapshot, const struct patch_snapshot *patch)
{
    return patch->has_payload && !plan_needs_payload(snapshot, patch);
}

void quota_drop_unneeded(struct daemon *daemon, const struct package_snapshot *snapshot)
{
    size_t unneeded_count = 0;
    FOR_EACH (patch, &snapshot->patches)
        if (is_unneeded(snapshot, patch) &&
            (plan_is_withdrawn(patch) || ++unneeded_count > MAX_UNNEEDED_PAYLOADS))
            drop_payload(daemon, snapshot, patch);
}

static bool has_space(struct daemon *daemon, uint64_t size)
{
    return store_get_usage(daemon->store) + size <= daemon->settings.quota;
}

bool quota_free_space(struct daemon *daemon, uint64_t size, struct error *error)
{
    bool can_fit = size <= daemon->settings.quota;
    if (has_space(daemon, size))
        return true;
    if (can_fit)
        store_drop_old_uploads(daemon->store, ABANDONED_UPLOAD_SECONDS);
    for (auto package = daemon->package_states; package && can_fit && !has_space(daemon, size);
         package = package->next) {
        CLEANUP(snapshot_free) struct package_snapshot snapshot = {};
        if (!snapshot_load(daemon, package->name, &snapshot, error))
            return false;
        for (size_t i = snapshot.patches.count; i-- > 0;)
            if (is_unneeded(&snapshot, &snapshot.patches.items[i]) && !has_space(daemon, size))
                drop_payload(daemon, &snapshot, &snapshot.patches.items[i]);
    }
    return has_space(daemon, size) ||
           FAIL(error, ERROR_LIMIT,
                "the bundle's %" PRIu64 " bytes do not fit the store's quota of %" PRIu64
                " MiB beside the patches that are still needed: revoke some, or raise --quota",
                size, daemon->settings.quota >> 20);
}
