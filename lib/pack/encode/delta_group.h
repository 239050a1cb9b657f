/* A delta group is the input of one delta in a recipe: either the target entries that form one
 * part, or, without members, the list of base entries that an archive keeps. */
#pragma once

#include "pack/encode/base_matcher.h"
#include "rebuild/recipe.h"

struct group_member {
    const struct target_entry *target;
    size_t match_index; /* of the delta source in the base, or NO_MATCH */
    bool replaces;      /* the match has the target's name */
};

struct delta_group {
    const struct target_output *output;
    const struct base_matcher *matcher;
    Patchd__Content content;
    const struct group_member *members; /* those with `replaces` come first */
    size_t member_count;

    /* Set by delta_group_encode, if there are members. */
    Patchd__Part part;
    uint8_t hash[CONTENT_HASH_SIZE];
};

/* Selects a codec and fills `delta`. Different groups may be encoded concurrently. */
[[nodiscard]] bool delta_group_encode(struct delta_group *group, struct delta *delta,
                                      struct error *error);
