#include "plan/snapshot.h"

void snapshot_free(struct package_snapshot *snapshot)
{
    FOR_EACH (patch, &snapshot->patches) {
        message_free(patch->manifest);
        message_free(patch->rebuilt);
    }
    FOR_EACH (user, &snapshot->users)
        message_free(user->state);
    message_free(snapshot->install);
    array_free(&snapshot->patches);
    array_free(&snapshot->users);
    *snapshot = (struct package_snapshot){};
}

bool snapshot_has_patches(const struct package_snapshot *snapshot)
{
    FOR_EACH (user, &snapshot->users)
        if (user->has_record_file)
            return true;
    return snapshot->patches.count;
}

struct patch_snapshot *snapshot_find_patch(const struct package_snapshot *snapshot, uint64_t number)
{
    FOR_EACH (patch, &snapshot->patches)
        if (patch->number == number)
            return patch;
    return nullptr;
}

const struct user_snapshot *snapshot_find_user(const struct package_snapshot *snapshot, uint32_t id)
{
    FOR_EACH (user, &snapshot->users)
        if (user->id == id)
            return user;
    return nullptr;
}

const Patchd__Record *snapshot_get_record(const struct user_snapshot *user)
{
    return user && user->state ? user->state->record : nullptr;
}

const Patchd__Health *snapshot_get_health(const struct user_snapshot *user)
{
    return user && user->state ? user->state->health : nullptr;
}
