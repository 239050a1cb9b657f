#include "staging/stage.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/deadline.h"
#include "base/names.h"
#include "base/text.h"
#include "staging/health.h"
#include "staging/tinker_loader.h"
#include "staging/tree.h"

#define INCOMING_DIRECTORY "patchd.incoming"
#define TRASH_PREFIX "patchd.trash-"

/* The time limit of one cleanup. A later one removes the remainder. */
enum { CLEANUP_TIMEOUT_MS = 500 };

/* Renames the tree before removing it, so that `name` is available even after a timeout. */
static void discard_tree(int tinker, const char *name, int64_t deadline)
{
    struct stat status;
    if (fstatat(tinker, name, &status, AT_SYMLINK_NOFOLLOW))
        return;
    char trash[64];
    text_format(trash, sizeof trash, TRASH_PREFIX "%" PRIu64, (uint64_t)status.st_ino);
    /* The rename can fail on a full disk. */
    tree_remove(tinker, renameat(tinker, name, tinker, trash) == 0 ? trash : name, deadline);
}

static bool stage_new_patch(int tinker, const Patchd__StagedPatch *patch,
                            const struct staging *staging, struct error *error)
{
    discard_tree(tinker, INCOMING_DIRECTORY, deadline_create(CLEANUP_TIMEOUT_MS));
    enum check check = CHECK_CONTENTS;
    if (patch == staging->prebuilt &&
        !renameat(tinker, PREBUILT_DIRECTORY, tinker, INCOMING_DIRECTORY))
        check = CHECK_SIZES;
    int directory = tree_open_directory(tinker, INCOMING_DIRECTORY, TREE_CREATE, error);
    bool ok =
        directory >= 0 && files_copy_missing(directory, patch, check, &staging->source, error);
    file_close(&directory);
    if (ok && renameat(tinker, INCOMING_DIRECTORY, tinker, patch->directory))
        ok = FAIL_ERRNO(error, "cannot create %s", patch->directory);
    if (!ok)
        discard_tree(tinker, INCOMING_DIRECTORY, deadline_create(CLEANUP_TIMEOUT_MS));
    return ok;
}

/* Stages `patch`, or repairs its existing directory. */
static bool stage_patch(int tinker, const Patchd__StagedPatch *patch, const Patchd__Record *old,
                        const struct staging *staging, struct error *error)
{
    AUTO_CLOSE int directory = tree_open_directory(tinker, patch->directory, TREE_EXISTING, error);
    if (directory < 0)
        return error->code == ERROR_NOT_FOUND && stage_new_patch(tinker, patch, staging, error);
    /* A directory that the old record does not list may hold anything. */
    enum check check = record_find_patch(old, patch->number) ? staging->check : CHECK_CONTENTS;
    /* Repairs in place, because a process may be using the directory. */
    return files_are_intact(directory, patch, check) ||
           files_copy_missing(directory, patch, CHECK_CONTENTS, &staging->source, error);
}

/* Returns the index of the first confirmed, unblocked patch from `first` on, or else `first`. */
static size_t find_fallback(const Patchd__Record *permitted, size_t first,
                            const Patchd__Health *health)
{
    for (size_t i = first; i < permitted->n_patches; i++) {
        const Patchd__PatchHealth *patch_health =
            health_find_staged_patch(health, permitted->patches[i]);
        if (patch_health && patch_health->confirmed && !patch_health->blocked)
            return i;
    }
    return first;
}

/* Stages the best unblocked patch, one fallback and the provisionally blocked patches above them,
 * and adds each to `selected`. After a failure it continues with the next patch. */
static bool stage_best_patches(int tinker, const Patchd__Record *old, const struct staging *staging,
                               struct record_builder *selected, struct error *error)
{
    struct health health;
    health_read(tinker, &health);
    const Patchd__Record *permitted = staging->permitted;
    bool ok = true;
    size_t runnable = 0;
    for (size_t i = 0; i < permitted->n_patches && runnable < 2; i++) {
        const Patchd__StagedPatch *patch = permitted->patches[i];
        const Patchd__PatchHealth *patch_health = health_find_staged_patch(&health.message, patch);
        bool blocked = patch_health && patch_health->blocked;
        if (blocked && !patch_health->block_is_provisional)
            continue;
        struct error patch_error;
        if (stage_patch(tinker, patch, old, staging, &patch_error)) {
            record_builder_add_patch(selected, patch, patch->unblock_generation);
            /* Tinker's loader would delete a fallback's directory. */
            if (!blocked && patch->loader == PATCHD__LOADER__LOADER_TINKER)
                break;
            if (!blocked && runnable++ == 0)
                i = find_fallback(permitted, i + 1, &health.message) - 1;
        } else if (ok && patch_error.code != ERROR_NOT_FOUND) {
            *error = patch_error;
            ok = FAIL_IN(error, "cannot stage patch %" PRIu64, patch->number);
        }
    }
    return ok;
}

/* Lists the best unblocked patch of `kept`, then the unblocked patches of `permitted` below it. */
static void list_runnable(int tinker, const Patchd__Record *permitted,
                          const Patchd__Record *selected, struct record_builder *runnable)
{
    struct health health;
    health_read(tinker, &health);
    record_builder_init(runnable, NULL, 0);
    for (size_t i = 0; i < permitted->n_patches; i++) {
        const Patchd__StagedPatch *patch = permitted->patches[i];
        const Patchd__PatchHealth *patch_health = health_find_staged_patch(&health.message, patch);
        if ((!patch_health || !patch_health->blocked) &&
            (runnable->record.n_patches || record_find_patch(selected, patch->number)))
            record_builder_add_patch(runnable, patch, patch->unblock_generation);
    }
}

/* Offers the best patch to Tinker's loader, and clears `selected` if that fails. Adds any earlier
 * patch that secondary processes still load, so that revoking it has an effect. */
static bool update_tinker_loader(int tinker, const struct staging *staging,
                                 struct record_builder *selected, struct error *error)
{
    struct record_builder runnable;
    list_runnable(tinker, staging->permitted, &selected->record, &runnable);
    bool ok = tinker_loader_offer(tinker, &runnable.record, staging->deadline, error);
    if (!runnable.record.n_patches || runnable.patches[0].loader != PATCHD__LOADER__LOADER_TINKER)
        return ok;
    if (!ok)
        selected->record.n_patches = 0;
    for (size_t i = 1; i < runnable.record.n_patches; i++)
        if (tinker_loader_can_load(tinker, &runnable.patches[i]))
            record_builder_add_patch(selected, &runnable.patches[i],
                                     runnable.patches[i].unblock_generation);
    return ok;
}

static bool remove_record(int tinker, struct error *error)
{
    if (unlinkat(tinker, RECORD_FILE, 0))
        return errno == ENOENT || FAIL_ERRNO(error, "cannot remove " RECORD_FILE);
    return fsync(tinker) == 0 || FAIL_ERRNO(error, "cannot sync " TINKER_DIRECTORY);
}

static bool replace_record(int tinker, const Patchd__Record *old, const Patchd__Record *new,
                           const Patchd__Record *permitted, struct error *error)
{
    if (!new->n_patches)
        return remove_record(tinker, error);
    if (message_equal(old, new) || state_write(tinker, RECORD_FILE, new, SYNCED, error))
        return true;
    /* A withdrawal must succeed on a full disk too. Without a record, no patch runs. */
    struct error unused;
    for (size_t i = 0; old && i < old->n_patches; i++)
        if (!record_find_patch(permitted, old->patches[i]->number))
            remove_record(tinker, &unused);
    return false;
}

static bool is_recorded(const Patchd__Record *record, const char *name)
{
    for (size_t i = 0; record && i < record->n_patches; i++)
        if (text_equal(record->patches[i]->directory, name))
            return true;
    return false;
}

static void discard_if_unused(int tinker, const char *name, int64_t deadline)
{
    struct error unused;
    AUTO_CLOSE int directory = tree_open_directory(tinker, name, TREE_EXISTING, &unused);
    /* Tinker's loader takes no lock, so a directory with a Tinker patch APK may be in use. */
    char patch_apk[PATCH_DIRECTORY_SIZE + sizeof ".apk"];
    text_format(patch_apk, sizeof patch_apk, "%s.apk", name);
    struct stat status;
    if (directory >= 0 && fstatat(directory, patch_apk, &status, AT_SYMLINK_NOFOLLOW) &&
        flock(directory, LOCK_EX | LOCK_NB) == 0)
        discard_tree(tinker, name, deadline);
}

static void collect_garbage(int tinker)
{
    AUTO_FREE_MESSAGE Patchd__Record *record = record_read(tinker);
    /* A record that exists but is unreadable may list any of the directories. */
    if (!record && (!faccessat(tinker, RECORD_FILE, F_OK, 0) || errno != ENOENT))
        return;
    AUTO_CLOSE_LISTING DIR *listing = tree_open_listing(tinker);
    int64_t deadline = deadline_create(CLEANUP_TIMEOUT_MS);
    for (const char *name; deadline_get_remaining(deadline) && (name = tree_read_name(listing));) {
        if (text_starts_with(name, TRASH_PREFIX) || text_equal(name, INCOMING_DIRECTORY) ||
            text_equal(name, RECORD_FILE ".new"))
            tree_remove(tinker, name, deadline);
        else if (name_is_patch_directory(name) && !is_recorded(record, name))
            discard_if_unused(tinker, name, deadline);
    }
}

bool stage_apply(int tinker, const struct staging *staging, struct error *error)
{
    if (!tree_lock(tinker, LOCK_EX, staging->deadline))
        return FAIL(error, ERROR_TIMEOUT, "another process keeps " TINKER_DIRECTORY " locked");
    const Patchd__Record *permitted = staging->permitted;
    AUTO_FREE_MESSAGE Patchd__Record *old = record_read(tinker);
    struct record_builder selected;
    record_builder_init(&selected, permitted->apks, permitted->n_apks);
    tinker_loader_observe(tinker, staging->deadline);
    bool staged = stage_best_patches(tinker, old, staging, &selected, error);
    struct error ignored_error;
    staged &= update_tinker_loader(tinker, staging, &selected, staged ? error : &ignored_error);
    bool replaced =
        replace_record(tinker, old, &selected.record, permitted, staged ? error : &ignored_error);
    if (replaced && selected.record.n_patches && staging->check == CHECK_CONTENTS)
        files_mark_verified(tinker);
    collect_garbage(tinker);
    flock(tinker, LOCK_UN);
    return staged && replaced;
}

void stage_collect_garbage(int tinker)
{
    if (flock(tinker, LOCK_EX | LOCK_NB))
        return;
    collect_garbage(tinker);
    flock(tinker, LOCK_UN);
}

int stage_lock_patch(int tinker, const Patchd__StagedPatch *patch)
{
    struct error unused;
    int directory = tree_open_directory(tinker, patch->directory, TREE_EXISTING, &unused);
    if (directory < 0)
        return -1;
    /* Garbage collection may have renamed the directory between the open and the lock. */
    struct stat locked;
    struct stat named;
    if (flock(directory, LOCK_SH | LOCK_NB) || fstat(directory, &locked) ||
        fstatat(tinker, patch->directory, &named, AT_SYMLINK_NOFOLLOW) ||
        locked.st_ino != named.st_ino || !files_are_intact(directory, patch, CHECK_SIZES))
        file_close(&directory);
    return directory;
}
