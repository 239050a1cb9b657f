#include "staging/health.h"

#include <unistd.h>

#include "base/text.h"

void health_init(struct health *health, const Patchd__Health *from)
{
    patchd__health__init(&health->message);
    health->message.patches = health->pointers;
    if (!from)
        return;
    health->message.last_started = from->last_started;
    health_set_instant(health, from->instant, from->instant_error);
    for (size_t i = 0; i < min_size(from->n_patches, MAX_HEALTH_PATCHES); i++)
        health_put_patch(health, from->patches[i]);
}

static Patchd__Health *read_message(int tinker)
{
    struct error unused;
    return state_read(tinker, HEALTH_FILE, &patchd__health__descriptor, &unused);
}

void health_read(int tinker, struct health *health)
{
    AUTO_FREE_MESSAGE Patchd__Health *saved = read_message(tinker);
    health_init(health, saved);
}

bool health_write(int tinker, const struct health *health, struct error *error)
{
    AUTO_FREE_MESSAGE Patchd__Health *saved = read_message(tinker);
    if (!message_equal(saved, &health->message))
        return state_write(tinker, HEALTH_FILE, &health->message, UNSYNCED, error);
    /* Removes a killed writer's temporary file, which would otherwise stay until a change. */
    unlinkat(tinker, HEALTH_FILE ".new", 0);
    return true;
}

const Patchd__PatchHealth *health_find_patch(const Patchd__Health *health, uint64_t number)
{
    for (size_t i = 0; health && i < health->n_patches; i++)
        if (health->patches[i]->number == number)
            return health->patches[i];
    return NULL;
}

const Patchd__PatchHealth *health_find_staged_patch(const Patchd__Health *health,
                                                    const Patchd__StagedPatch *patch)
{
    const Patchd__PatchHealth *patch_health = health_find_patch(health, patch->number);
    return patch_health && patch_health->unblock_generation == patch->unblock_generation
               ? patch_health
               : NULL;
}

bool health_is_proven(const Patchd__PatchHealth *patch_health)
{
    return patch_health->good_starts >= GOOD_STARTS_TO_PROVE;
}

/* Returns an unused index, or if there is none, that of the lowest patch number. */
static size_t allocate_index(struct health *health)
{
    if (health->message.n_patches < MAX_HEALTH_PATCHES)
        return health->message.n_patches++;
    size_t oldest = 0;
    for (size_t i = 1; i < MAX_HEALTH_PATCHES; i++)
        /* Subtracting 1 makes number 0, the installed code, wrap around, so it is never evicted. */
        if (health->patches[i].number - 1 < health->patches[oldest].number - 1)
            oldest = i;
    return oldest;
}

Patchd__PatchHealth *health_find_or_add_patch(struct health *health, uint64_t number,
                                              uint32_t unblock_generation)
{
    const Patchd__PatchHealth *found = health_find_patch(&health->message, number);
    size_t index = found ? (size_t)(found - health->patches) : allocate_index(health);
    Patchd__PatchHealth *patch_health = health->pointers[index] = &health->patches[index];
    if (!found || found->unblock_generation != unblock_generation) {
        patchd__patch_health__init(patch_health);
        patch_health->number = number;
        patch_health->unblock_generation = unblock_generation;
    }
    return patch_health;
}

void health_set_failure(struct health *health, Patchd__PatchHealth *patch_health,
                        const char *failure)
{
    patch_health->failure = health->failures[patch_health - health->patches];
    text_format(patch_health->failure, FAILURE_SIZE, "%s", failure);
    text_make_printable(patch_health->failure);
}

void health_set_instant(struct health *health, uint64_t number, const char *error_message)
{
    health->message.instant = number;
    health->message.instant_error = health->instant_error;
    text_format(health->instant_error, FAILURE_SIZE, "%s", error_message);
    text_make_printable(health->instant_error);
}

void health_put_patch(struct health *health, const Patchd__PatchHealth *patch_health)
{
    Patchd__PatchHealth *entry =
        health_find_or_add_patch(health, patch_health->number, patch_health->unblock_generation);
    ProtobufCMessage without_unknown_fields = entry->base;
    *entry = *patch_health;
    entry->base = without_unknown_fields;
    health_set_failure(health, entry, patch_health->failure);
}

/* Returns NULL if the patch was unblocked or evicted after `attempt` began. */
static Patchd__PatchHealth *find_attempted_patch(struct health *health,
                                                 const struct attempt *attempt)
{
    const Patchd__PatchHealth *found = health_find_patch(&health->message, attempt->number);
    if (!found || found->unblock_generation != attempt->unblock_generation)
        return NULL;
    return &health->patches[found - health->patches];
}

/* A good start of a secondary process does not offset failures of the main process. */
static bool can_reset_counts(const struct attempt *attempt, const Patchd__PatchHealth *patch_health)
{
    return !(attempt->secondary && patch_health->main_failed);
}

static void reset_counts(Patchd__PatchHealth *patch_health)
{
    patch_health->unfinished_starts = patch_health->killed_starts = patch_health->crashes = 0;
    patch_health->main_failed = false;
}

void health_record_load(struct health *health, const struct attempt *attempt)
{
    Patchd__PatchHealth *patch_health = find_attempted_patch(health, attempt);
    if (patch_health)
        patch_health->loaded = true;
}

void health_record_confirmation(struct health *health, const struct attempt *attempt)
{
    Patchd__PatchHealth *patch_health = find_attempted_patch(health, attempt);
    if (!patch_health)
        return;
    patch_health->loaded = patch_health->confirmed = true;
    /* `crashes` is not reset, because this process may still crash as the previous one did. */
    if (!patch_health->blocked && can_reset_counts(attempt, patch_health))
        patch_health->unfinished_starts = patch_health->killed_starts = 0;
}

void health_record_good_start(struct health *health, const struct attempt *attempt)
{
    Patchd__PatchHealth *patch_health = find_attempted_patch(health, attempt);
    if (!patch_health || patch_health->blocked || !can_reset_counts(attempt, patch_health) ||
        patch_health->crashes > attempt->crashes_before)
        return;
    reset_counts(patch_health);
    patch_health->exempt_from_block = false;
    if (patch_health->confirmed && !health_is_proven(patch_health))
        patch_health->good_starts++;
    health_set_failure(health, patch_health, "");
    for (size_t i = 0; i < health->message.n_patches; i++)
        if (can_reset_counts(attempt, &health->patches[i]))
            health->patches[i].block_is_provisional = false;
}

/* If a fallback that was confirmed before fails in the same way as a provisionally blocked patch,
 * that patch is not the cause. Lifts such blocks, and returns whether there were any. */
static bool lift_blocks(struct health *health, const Patchd__PatchHealth *fallback)
{
    if (fallback->number && !fallback->confirmed)
        return false;
    bool lifted = false;
    for (size_t i = 0; i < health->message.n_patches; i++) {
        Patchd__PatchHealth *other = &health->patches[i];
        if (!other->block_is_provisional || other->number < fallback->number ||
            (other->crashes > 0) != (fallback->crashes > 0))
            continue;
        other->blocked = other->block_is_provisional = false;
        other->exempt_from_block = lifted = true;
        reset_counts(other);
    }
    return lifted;
}

static void block_patch(struct health *health, Patchd__PatchHealth *patch_health)
{
    patch_health->blocked = patch_health->block_is_provisional = true;
    /* The patch that runs next starts with a failure count of 0. */
    for (size_t i = 0; i < health->message.n_patches; i++)
        if (!health->patches[i].blocked)
            reset_counts(&health->patches[i]);
}

void health_record_failure(struct health *health, const struct attempt *attempt,
                           enum failure failure, const char *reason)
{
    Patchd__PatchHealth *patch_health = find_attempted_patch(health, attempt);
    if (!patch_health || patch_health->blocked)
        return;
    if (failure == FAILURE_UNFINISHED && health_is_proven(patch_health)) {
        patch_health->killed_starts++;
    } else {
        patch_health->crashes += failure == FAILURE_CRASH;
        patch_health->unfinished_starts += failure != FAILURE_CRASH;
        patch_health->main_failed |= !attempt->secondary;
        health_set_failure(health, patch_health, reason);
    }
    /* Kills never block a proven patch, but they do lift a block that kills caused. */
    uint32_t failure_count = patch_health->crashes + patch_health->unfinished_starts;
    if (failure_count + patch_health->killed_starts < FAILED_STARTS_TO_BLOCK ||
        patch_health->exempt_from_block)
        return;
    if (lift_blocks(health, patch_health) || !patch_health->number)
        reset_counts(patch_health);
    else if (failure_count >= FAILED_STARTS_TO_BLOCK)
        block_patch(health, patch_health);
}

void health_record_instant_failure(struct health *health, const struct attempt *attempt,
                                   const char *reason)
{
    Patchd__PatchHealth *patch_health = find_attempted_patch(health, attempt);
    if (!patch_health || patch_health->blocked)
        return;
    char failure[FAILURE_SIZE];
    text_format(failure, sizeof failure, "its instant part replaced nothing: %s", reason);
    if (patch_health->confirmed) {
        health_record_failure(health, attempt, FAILURE_CRASH, failure);
        return;
    }
    patch_health->blocked = patch_health->instant_failed = true;
    health_set_failure(health, patch_health, failure);
}
