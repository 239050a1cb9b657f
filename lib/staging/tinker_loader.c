#include "staging/tinker_loader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/deadline.h"
#include "base/names.h"
#include "base/text.h"
#include "staging/health.h"
#include "staging/tinker_state.h"
#include "staging/tree.h"
#include "tinker.pb-c.h"

#define OFFER_FILE "patchd.tinker"
/* The empty file <MARKER_PREFIX><patch directory> marks that directory as staged by patchd. */
#define MARKER_PREFIX "patchd."
#define SAFE_MODE_PREFIX "safemode_count_rec_"

enum { LOCK_TIMEOUT_MS = 1000, CLEANUP_TIMEOUT_MS = 500 };

/* The contents of OFFER_FILE: see TinkerOffer in tinker.proto. */
struct offer {
    struct tinker_state written;
    uint64_t number;
    uint32_t unblock_generation;
    bool active, rejected;
    char withdrawn_version[TINKER_VERSION_SIZE];
};

/* An invalid `version` leaves `destination` empty. */
static void set_version(char destination[TINKER_VERSION_SIZE], const char *version)
{
    text_format(destination, TINKER_VERSION_SIZE, "%s",
                name_is_tinker_version(version) ? version : "");
}

static bool read_offer(int tinker, struct offer *offer)
{
    *offer = (struct offer){0};
    struct error unused;
    AUTO_FREE_MESSAGE Patchd__TinkerOffer *saved =
        state_read(tinker, OFFER_FILE, &patchd__tinker_offer__descriptor, &unused);
    if (!saved)
        return false;
    offer->written.removing = saved->removing;
    offer->written.protected_app = saved->protected_app;
    offer->number = saved->number;
    offer->unblock_generation = saved->unblock_generation;
    offer->active = saved->active;
    offer->rejected = saved->rejected;
    set_version(offer->written.old_version, saved->old_version);
    set_version(offer->written.new_version, saved->new_version);
    set_version(offer->withdrawn_version, saved->withdrawn_version);
    return true;
}

static bool save_offer(int tinker, struct offer *offer, enum durability durability,
                       struct error *error)
{
    Patchd__TinkerOffer message = PATCHD__TINKER_OFFER__INIT;
    message.old_version = offer->written.old_version;
    message.new_version = offer->written.new_version;
    message.removing = offer->written.removing;
    message.protected_app = offer->written.protected_app;
    message.number = offer->number;
    message.unblock_generation = offer->unblock_generation;
    message.active = offer->active;
    message.rejected = offer->rejected;
    message.withdrawn_version = offer->withdrawn_version;
    AUTO_FREE_MESSAGE Patchd__TinkerOffer *saved =
        state_read(tinker, OFFER_FILE, message.base.descriptor, error);
    return message_equal(saved, &message) ||
           state_write(tinker, OFFER_FILE, &message, durability, error);
}

/* Tests for the directory of `version` if `prefix` is "", or for its marker if MARKER_PREFIX. */
static bool version_exists(int tinker, const char *prefix, const char *version)
{
    char name[sizeof MARKER_PREFIX + PATCH_DIRECTORY_SIZE];
    text_format(name, sizeof name, "%spatch-%.8s", prefix, version);
    struct stat status;
    return *version && !fstatat(tinker, name, &status, AT_SYMLINK_NOFOLLOW);
}

static int lock_state(int tinker, int64_t deadline, struct error *error)
{
    int64_t lock_deadline = deadline_create(LOCK_TIMEOUT_MS);
    return tinker_state_lock(tinker, lock_deadline < deadline ? lock_deadline : deadline, error);
}

/* Infers from `state` whether the loader has loaded or rejected the offered patch, updates the
 * health file, and returns whether the patch is blocked. A race can look like a rejection: the
 * loader writes back the state that it read early in a start, and deletes the other directories
 * after a switch. So a patch that never ran is blocked only at its second rejection, or if both the
 * state file and its directory are gone. */
static bool record_offer_outcome(int tinker, struct offer *offer, const struct tinker_state *state)
{
    if (!offer->active)
        return false;
    const char *version = offer->written.new_version;
    struct health health;
    health_read(tinker, &health);
    Patchd__PatchHealth *patch_health =
        health_find_or_add_patch(&health, offer->number, offer->unblock_generation);
    if (text_equal(state->old_version, version)) {
        patch_health->loaded = true;
        health.message.last_started = offer->number;
    }

    bool no_state = !*state->new_version;
    bool no_directory = !version_exists(tinker, "", version);
    bool named = text_equal(state->new_version, version);
    bool fell_back = !named && text_equal(state->new_version, offer->written.old_version);
    if (no_state || (named && state->removing) || (fell_back && no_directory)) {
        patch_health->blocked =
            patch_health->loaded || offer->rejected || (no_state && no_directory);
        offer->active = false;
        offer->rejected = true;
        if (health.message.last_started == offer->number)
            health.message.last_started = 0;
    }
    if (patch_health->blocked)
        health_set_failure(&health, patch_health,
                           patch_health->loaded
                               ? "Tinker removed it: its safe mode counted failed starts, or the "
                                 "app called cleanPatch"
                               : "Tinker removed it without loading it: its log has the reason");
    struct error unused;
    if (health_write(tinker, &health, &unused))
        save_offer(tinker, offer, UNSYNCED, &unused);
    return patch_health->blocked;
}

void tinker_loader_observe(int tinker, int64_t deadline)
{
    struct offer offer;
    struct error unused;
    int lock =
        read_offer(tinker, &offer) && offer.active ? lock_state(tinker, deadline, &unused) : -1;
    if (lock < 0)
        return;
    struct tinker_state state = tinker_state_read(tinker, &offer.written);
    close(lock);
    record_offer_outcome(tinker, &offer, &state);
}

/* Creates a non-empty file for ART to replace. Before Android 8, ART may overwrite it in place. */
static bool create_placeholder(int directory, const char *path, struct error *error)
{
    if (!name_is_staged_path(path))
        return FAIL(error, ERROR_MALFORMED, "'%s' is not a plain path", path);
    const char *leaf;
    AUTO_CLOSE int parent = tree_open_parent(directory, path, TREE_CREATE, &leaf, error);
    if (parent < 0)
        return false;
    struct stat status;
    return (!fstatat(parent, leaf, &status, AT_SYMLINK_NOFOLLOW) && status.st_size) ||
           file_replace(parent, leaf, SPAN_OF("\n"), text_ends_with(leaf, ".odex") ? 0400 : 0600,
                        SYNCED, error);
}

/* Creates the marker and the placeholders. Writing the state file later syncs the marker. */
static bool prepare_directory(int tinker, const Patchd__StagedPatch *patch,
                              const Patchd__TinkerStaging *staging, struct error *error)
{
    if (!name_is_tinker_version(staging->version) ||
        !text_starts_with(staging->version, patch->directory + strlen("patch-")))
        return FAIL(error, ERROR_MALFORMED, "%s has no valid Tinker version", patch->directory);
    char marker[sizeof MARKER_PREFIX + PATCH_DIRECTORY_SIZE];
    text_format(marker, sizeof marker, MARKER_PREFIX "%s", patch->directory);
    if (!version_exists(tinker, MARKER_PREFIX, staging->version) &&
        !file_replace(tinker, marker, (struct span){0}, 0400, UNSYNCED, error))
        return false;
    AUTO_CLOSE int directory = tree_open_directory(tinker, patch->directory, TREE_EXISTING, error);
    bool ok = directory >= 0;
    for (size_t i = 0; ok && i < staging->n_placeholders; i++)
        ok = create_placeholder(directory, staging->placeholders[i], error);
    return ok;
}

/* The loader does not count failed starts per version, so it would remove a new patch for the
 * failures of the previous one. */
static void reset_safe_mode(int tinker)
{
    AUTO_CLOSE_LISTING DIR *listing = tree_open_listing(tinker);
    for (const char *name; (name = tree_read_name(listing));)
        if (text_starts_with(name, SAFE_MODE_PREFIX))
            unlinkat(tinker, name, 0);
}

static bool is_offer_for(const struct offer *offer, const Patchd__StagedPatch *patch)
{
    return offer->number == patch->number && offer->unblock_generation == patch->unblock_generation;
}

static bool is_version_of(const char *version, const char *directory)
{
    return text_starts_with(version, directory + strlen("patch-"));
}

/* Whether patchd staged `version`, and it is not in `runnable`. */
static bool is_withdrawn(int tinker, const char *version, const Patchd__Record *runnable)
{
    for (size_t i = 0; i < runnable->n_patches; i++)
        if (is_version_of(version, runnable->patches[i]->directory))
            return false;
    return version_exists(tinker, MARKER_PREFIX, version);
}

/* Secondary processes load old_version and ignore a removal request, so a withdrawn version moves
 * from there to withdrawn_version. They then run unpatched until the main process starts. Returns
 * whether `state` changed. */
static bool withdraw_old_version(int tinker, struct offer *offer, struct tinker_state *state,
                                 const Patchd__Record *runnable)
{
    bool withdrawn = is_withdrawn(tinker, state->old_version, runnable);
    if (*state->old_version)
        set_version(offer->withdrawn_version, withdrawn ? state->old_version : "");
    if (withdrawn)
        *state->old_version = 0;
    if (!version_exists(tinker, "", offer->withdrawn_version))
        *offer->withdrawn_version = 0;
    return withdrawn;
}

static bool write_offer(int tinker, struct offer *offer, struct tinker_state *state,
                        const Patchd__StagedPatch *patch, const Patchd__TinkerStaging *staging,
                        struct error *error)
{
    if (!is_offer_for(offer, patch)) {
        offer->number = patch->number;
        offer->unblock_generation = patch->unblock_generation;
        offer->rejected = false;
        reset_safe_mode(tinker);
    }
    if (text_equal(offer->withdrawn_version, staging->version)) {
        set_version(state->old_version, staging->version);
        *offer->withdrawn_version = 0;
    }
    /* A secondary process that cannot load old_version removes new_version. */
    if (!version_exists(tinker, "", state->old_version))
        *state->old_version = 0;
    set_version(state->new_version, staging->version);
    state->removing = false;
    state->protected_app = staging->protected_app;
    offer->written = *state;
    offer->active = true;
    return tinker_state_write(tinker, state, error) && save_offer(tinker, offer, UNSYNCED, error);
}

/* Removes a version that was never loaded from the state file. For one that processes may be
 * running, asks the next main process to remove it. */
static bool withdraw_offer(int tinker, struct offer *offer, struct tinker_state *state,
                           struct error *error)
{
    bool old_changed =
        withdraw_old_version(tinker, offer, state, &(Patchd__Record)PATCHD__RECORD__INIT);
    bool foreign = *state->new_version &&
                   !version_exists(tinker, MARKER_PREFIX, state->new_version) &&
                   version_exists(tinker, "", state->new_version);
    if (!foreign) {
        if (!version_exists(tinker, "", state->old_version))
            *state->old_version = 0;
        state->removing = *offer->withdrawn_version;
        set_version(state->new_version,
                    state->removing ? offer->withdrawn_version : state->old_version);
        if (!*state->new_version)
            *state = (struct tinker_state){0};
    }
    bool needs_write = !foreign || old_changed;
    if (needs_write)
        offer->written = *state;
    /* Saved before the state file, or a crash in between would look like a rejection. */
    offer->active = false;
    struct error unused;
    save_offer(tinker, offer, SYNCED, &unused);
    if (!needs_write || tinker_state_write(tinker, state, error))
        return true;
    /* A withdrawal must succeed on a full disk too. Without a state file, no patch runs. */
    return tinker_state_write(tinker, &(struct tinker_state){0}, error);
}

static bool is_in_state(const struct tinker_state *state, const char *directory)
{
    return is_version_of(state->old_version, directory) ||
           is_version_of(state->new_version, directory);
}

static void collect_garbage(int tinker, const struct offer *offer, const struct tinker_state *state)
{
    AUTO_CLOSE_LISTING DIR *listing = tree_open_listing(tinker);
    int64_t deadline = deadline_create(CLEANUP_TIMEOUT_MS);
    for (const char *name; deadline_get_remaining(deadline) && (name = tree_read_name(listing));) {
        if (!text_starts_with(name, MARKER_PREFIX))
            continue;
        const char *directory = name + strlen(MARKER_PREFIX);
        if (name_is_patch_directory(directory) && !is_in_state(state, directory) &&
            !is_version_of(offer->withdrawn_version, directory) &&
            tree_remove(tinker, directory, deadline))
            unlinkat(tinker, name, 0);
    }
}

/* `staging` belongs to the first patch of `runnable`, or is NULL to withdraw. */
static bool update_state(int tinker, struct offer *offer, const Patchd__Record *runnable,
                         const Patchd__TinkerStaging *staging, int64_t deadline,
                         struct error *error)
{
    const Patchd__StagedPatch *patch = staging ? runnable->patches[0] : NULL;
    int lock = lock_state(tinker, deadline, error);
    struct tinker_state state = tinker_state_read(tinker, &offer->written);
    bool withdrawing = is_withdrawn(tinker, state.old_version, runnable) ||
                       (!state.removing && is_withdrawn(tinker, state.new_version, runnable));
    /* A withdrawal proceeds without the lock: the files are replaced atomically, and the next
     * staging repairs a lost update. An offer succeeds without it only if it is already active. */
    if (lock < 0 && patch && !withdrawing)
        return offer->active && is_offer_for(offer, patch);
    /* The loader may have acted while files were being copied. */
    if (record_offer_outcome(tinker, offer, &state) && patch && is_offer_for(offer, patch))
        patch = NULL;
    if (patch)
        withdraw_old_version(tinker, offer, &state, runnable);
    bool ok = patch ? write_offer(tinker, offer, &state, patch, staging, error)
                    : withdraw_offer(tinker, offer, &state, error);
    struct error unused;
    if (!ok && patch && withdrawing)
        withdraw_offer(tinker, offer, &state, &unused);
    file_close(&lock);
    if (ok)
        collect_garbage(tinker, offer, &state);
    return ok;
}

bool tinker_loader_offer(int tinker, const Patchd__Record *runnable, int64_t deadline,
                         struct error *error)
{
    struct offer offer;
    bool offered_before = read_offer(tinker, &offer);
    const Patchd__StagedPatch *patch = runnable->n_patches ? runnable->patches[0] : NULL;
    if (!patch || patch->loader != PATCHD__LOADER__LOADER_TINKER) {
        struct tinker_state state = tinker_state_read(tinker, &offer.written);
        return (!offered_before && !version_exists(tinker, MARKER_PREFIX, state.new_version) &&
                !version_exists(tinker, MARKER_PREFIX, state.old_version)) ||
               update_state(tinker, &offer, runnable, NULL, deadline, error);
    }

    AUTO_FREE_MESSAGE Patchd__TinkerStaging *staging = message_parse(
        &patchd__tinker_staging__descriptor, span_from_field(patch->loader_data), error);
    bool prepared = staging && prepare_directory(tinker, patch, staging, error);
    /* Update after a failure too, because the previous offer may no longer be permitted. */
    struct error ignored_error;
    bool updated = update_state(tinker, &offer, runnable, prepared ? staging : NULL, deadline,
                                prepared ? error : &ignored_error);
    return prepared && updated;
}

bool tinker_loader_can_load(int tinker, const Patchd__StagedPatch *patch)
{
    struct offer offer;
    return read_offer(tinker, &offer) && !offer.written.removing &&
           is_in_state(&offer.written, patch->directory);
}
