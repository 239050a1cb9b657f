/* Pure functions of a package_snapshot that implement one rule: an app runs the highest-numbered
 * patch for its installed build that is trusted, in rollout, and not revoked, blocked or disabled.
 * A `user` of nullptr means a user without any known state. */
#pragma once

#include "plan/snapshot.h"
#include "protocol.pb-c.h"

/* Checks `patch` against the installed build, the SDK level and the app's SELinux domain. */
[[nodiscard]] bool plan_check_compatible(const struct package_snapshot *snapshot,
                                         const Patchd__Patch *patch, struct error *error);

/* Revoked, or signed by a retired key. */
bool plan_is_withdrawn(const struct patch_snapshot *patch);
/* Checks the conditions that apply to all users. On failure, sets `state` and `reason`. */
[[nodiscard]] bool plan_check_permitted(const struct package_snapshot *snapshot,
                                        const struct patch_snapshot *patch, Patchd__State *state,
                                        struct error *reason);
bool plan_is_permitted(const struct package_snapshot *snapshot, const struct patch_snapshot *patch);

/* The user's copy of a patch, if it is staged for the installed build. */
const Patchd__StagedPatch *plan_find_staged(const struct package_snapshot *snapshot,
                                            const struct user_snapshot *user, uint64_t number);
const Patchd__PatchHealth *plan_find_health(const struct user_snapshot *user, uint64_t number);

/* Returns the patch that the user should run, or nullptr. */
const struct patch_snapshot *plan_select_target(const struct package_snapshot *snapshot,
                                                const struct user_snapshot *user);
/* Builds the record that the user may have: the permitted patches that are staged or rebuilt,
 * highest number first. `builder` borrows from `snapshot`. */
void plan_build_record(const struct package_snapshot *snapshot, const struct user_snapshot *user,
                       struct record_builder *builder);
/* Returns the number of the patch that the user's next cold start would run, or 0. */
uint64_t plan_get_next_patch(const struct package_snapshot *snapshot,
                             const struct user_snapshot *user);
/* Which of the user's data directories holds tinker/. */
enum storage plan_select_storage(const struct package_snapshot *snapshot,
                                 const struct user_snapshot *user);

enum action_kind { ACTION_NONE, ACTION_REBUILD, ACTION_STAGE, ACTION_DISCARD };

struct action {
    enum action_kind kind;
    /* To rebuild; to discard, or nullptr for orphaned_cache_entry; to stage from, or nullptr. */
    const struct patch_snapshot *patch;
    const struct user_snapshot *user; /* to stage for */
};

struct action plan_select_action(const struct package_snapshot *snapshot);

/* Whether the payload must be kept when the quota is exceeded. */
bool plan_needs_payload(const struct package_snapshot *snapshot,
                        const struct patch_snapshot *patch);

/* Merges the health that is `observed` in app data, and untrusted, into the stored one, `known`.
 * Blocks and unblock_generation survive the loss of the app's files. Both may be nullptr. */
void plan_merge_health(const Patchd__Health *known, const Patchd__Health *observed,
                       struct health *merged);
