/* Plans the files that a patch stages: the path, the role and the entries of each. */
#pragma once

#include "format/bundle/bundle.h"
#include "pack/encode/encode.h"
#include "pack/inputs/fix.h"

struct output_names {
    char path[STAGED_PATH_SIZE], abi[STAGED_PATH_SIZE];
};

/* Parallel arrays, in class path order. Too large for the stack. */
struct outputs {
    size_t count;
    struct target_output targets[MAX_OUTPUTS];     /* for the encoder */
    Patchd__Output *message_pointers[MAX_OUTPUTS]; /* for the manifest */
    Patchd__Output messages[MAX_OUTPUTS];
    struct output_names names[MAX_OUTPUTS];
    ARRAY_OF(struct target_entry) entries[MAX_OUTPUTS];
};

/* `fix` must have passed the checks, and must outlive the result. Returns nullptr on failure. The
 * result has no outputs if the fix changes nothing. */
[[nodiscard]] struct outputs *outputs_plan(const struct fix *fix,
                                           const struct instant_part *instant, struct error *error);
void outputs_free(struct outputs *outputs);
