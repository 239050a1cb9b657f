/* The start statistics of each patch, and the crash-loop rules of docs/lifecycle.md. */
#pragma once

#include "staging/record.h"

enum {
    MAX_HEALTH_PATCHES = 32,
    FAILURE_SIZE = 256,
    FAILED_STARTS_TO_BLOCK = 3,
    GOOD_STARTS_TO_PROVE = 3
};

/* A mutable Health message with inline storage. It points into itself: do not copy or move it. */
struct health {
    Patchd__Health message;
    Patchd__PatchHealth *pointers[MAX_HEALTH_PATCHES];
    Patchd__PatchHealth patches[MAX_HEALTH_PATCHES];
    char failures[MAX_HEALTH_PATCHES][FAILURE_SIZE];
    char instant_error[FAILURE_SIZE];
};

/* Copies `from`, which may be NULL or untrusted, truncated to the capacity of `health`. */
void health_init(struct health *health, const Patchd__Health *from);
/* A missing or damaged file gives an empty `health`. */
void health_read(int tinker, struct health *health);
/* Writes the file if its contents differ. Does not sync: a lost count costs one more start. */
NODISCARD bool health_write(int tinker, const struct health *health, struct error *error);

/* Returns the entry for patch `number`, or NULL. `health` may be NULL. */
const Patchd__PatchHealth *health_find_patch(const Patchd__Health *health, uint64_t number);
/* The same, but also NULL if the entry's unblock_generation differs from that of `patch`. */
const Patchd__PatchHealth *health_find_staged_patch(const Patchd__Health *health,
                                                    const Patchd__StagedPatch *patch);
/* Whether the patch has had GOOD_STARTS_TO_PROVE good starts, so that kills do not block it. */
bool health_is_proven(const Patchd__PatchHealth *patch_health);
/* Returns the entry for patch `number`, reset unless it exists with this `unblock_generation`. */
Patchd__PatchHealth *health_find_or_add_patch(struct health *health, uint64_t number,
                                              uint32_t unblock_generation);
/* Copies `patch_health` over the entry with the same number. */
void health_put_patch(struct health *health, const Patchd__PatchHealth *patch_health);
void health_set_failure(struct health *health, Patchd__PatchHealth *patch_health,
                        const char *failure);
void health_set_instant(struct health *health, uint64_t number, const char *error_message);

/* One start of one process. */
struct attempt {
    uint64_t number; /* 0 for the installed code */
    uint32_t unblock_generation;
    uint32_t crashes_before; /* PatchHealth.crashes when the start began */
    bool secondary;          /* not the app's main process */
};

enum failure {
    FAILURE_UNFINISHED, /* ended unconfirmed, for an unknown cause */
    FAILURE_HANG,       /* ended unconfirmed, after the hang timeout */
    FAILURE_CRASH,
};

void health_record_load(struct health *health, const struct attempt *attempt);
void health_record_confirmation(struct health *health, const struct attempt *attempt);
/* Call when a confirmed process has ended without a crash. Resets the failure count. */
void health_record_good_start(struct health *health, const struct attempt *attempt);
/* Counts a failed start. At FAILED_STARTS_TO_BLOCK, blocks the patch or lifts other blocks. */
void health_record_failure(struct health *health, const struct attempt *attempt,
                           enum failure failure, const char *reason);
/* The attempt's patch is instant-only and could not be applied. Blocks it, so that the previous
 * patch runs; if it has been confirmed before, counts one failed start instead. */
void health_record_instant_failure(struct health *health, const struct attempt *attempt,
                                   const char *reason);
