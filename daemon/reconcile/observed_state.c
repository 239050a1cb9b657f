#include "reconcile/observed_state.h"

#include <inttypes.h>

#include "base/text.h"
#include "plan/plan.h"
#include "reconcile/event_log.h"

struct event_context {
    struct daemon *daemon;
    struct event event;
    uint32_t user;
};

static void log_event(struct event_context *context, const char *name, const char *detail)
{
    context->event.name = name;
    event_log_add(context->daemon, context->event, "for user %" PRIu32 "%s%s", context->user,
                  *detail ? ": " : "", detail);
}

static void log_health_changes(struct event_context *context, const Patchd__PatchHealth *old,
                               const Patchd__PatchHealth *new)
{
    static const Patchd__PatchHealth empty_health = PATCHD__PATCH_HEALTH__INIT;
    old = old ? old : &empty_health;
    new = new ? new : &empty_health;
    if (new->loaded && !old->loaded)
        log_event(context, "loaded", "");
    if (new->confirmed && !old->confirmed)
        log_event(context, "confirmed", "");
    if (new->crashes + new->unfinished_starts > old->crashes + old->unfinished_starts)
        log_event(context, "failed-start", new->failure);
    if (new->blocked && !old->blocked)
        log_event(context, "blocked", new->failure);
    if (!new->blocked && old->blocked)
        log_event(context, "unblocked", "the app failed in the same way without it");
}

static void log_removal(struct event_context *context, const struct package_snapshot *snapshot,
                        const struct patch_snapshot *patch, const Patchd__UserState *new)
{
    struct error error;
    const Patchd__PatchHealth *patch_health = health_find_patch(new->health, patch->number);
    const char *reason = "its files were removed or damaged";
    if (!plan_check_permitted(snapshot, patch, &(Patchd__State){}, &error))
        reason = error.message;
    else if (patch_health && patch_health->blocked)
        reason = "it is blocked";
    else if (new->record && new->record->n_patches &&
             new->record->patches[0]->number > patch->number)
        reason = "newer patches took its place";
    log_event(context, "unstaged", reason);
}

static void log_changes(struct daemon *daemon, const struct package_snapshot *snapshot,
                        uint32_t user, const Patchd__UserState *old, const Patchd__UserState *new)
{
    /* Logged under the app's uid and rate limit, because the app controls the number of events. */
    struct event_context context = {daemon, {.package = snapshot->package}, user};
    context.event.uid = package_get_uid(snapshot->listed, user);
    if (*new->staging_error && !text_equal(old->staging_error, new->staging_error))
        log_event(&context, "failed", new->staging_error);
    for (size_t i = snapshot->patches.count; i-- > 0;) {
        uint64_t number = context.event.number = snapshot->patches.items[i].number;
        const Patchd__StagedPatch *staged = record_find_patch(new->record, number);
        if (staged && !record_find_patch(old->record, number))
            log_event(&context, "staged", staged->directory);
        if (!staged && record_find_patch(old->record, number))
            log_removal(&context, snapshot, &snapshot->patches.items[i], new);
        log_health_changes(&context, health_find_patch(old->health, number),
                           health_find_patch(new->health, number));
    }
}

/* Marks the staged patches as adopted: lowering their rollout no longer withdraws them. */
static bool adopt_staged(struct daemon *daemon, const struct package_snapshot *snapshot,
                         const Patchd__Record *record, struct error *error)
{
    FOR_EACH (patch, &snapshot->patches)
        if (!patch->adopted && patch->bucket < patch->percent &&
            record_find_patch(record, patch->number) &&
            !store_set_adopted(daemon->store, snapshot->package, patch->number, error))
            return false;
    return true;
}

bool observed_state_record(struct daemon *daemon, const struct package_snapshot *snapshot,
                           const struct observed_state *observation, bool *changed,
                           struct error *error)
{
    static const Patchd__UserState unknown = PATCHD__USER_STATE__INIT;
    const struct user_snapshot *user = snapshot_find_user(snapshot, observation->user);
    const Patchd__UserState *old = user && user->state ? user->state : &unknown;

    struct health health;
    plan_merge_health(old->health, observation->health, &health);
    char staging_error[ERROR_MESSAGE_SIZE];
    text_format(staging_error, sizeof staging_error, "%s",
                observation->staging_error ? observation->staging_error : "");
    text_make_printable(staging_error);
    Patchd__UserState new = PATCHD__USER_STATE__INIT;
    if (observation->record && record_is_valid(observation->record))
        new.record = (Patchd__Record *)observation->record;
    new.health = &health.message;
    new.staging_error = staging_error;

    *changed = snapshot->listed && !message_equal(old, &new);
    if (!*changed)
        return true;
    if (!adopt_staged(daemon, snapshot, new.record, error) ||
        !store_set_user(daemon->store, snapshot->package, observation->user, &new, error))
        return false;
    log_changes(daemon, snapshot, observation->user, old, &new);
    return true;
}
