/* Partitions the entries of the target outputs into delta groups. An entry that is large or has a
 * codec of its own forms a group alone; the others share groups of bounded size. */
#pragma once

#include "pack/encode/delta_group.h"

/* Groups point into `matchers` and `members`, so the arrays are allocated once and never grow. */
struct partition {
    struct base_matcher *matchers; /* one for each base APK */
    struct group_member *members;
    struct delta_group *groups; /* in the order of the recipe's deltas */
    size_t matcher_count, member_count, group_count;
};

/* Call partition_free even after a failure. */
[[nodiscard]] bool partition_outputs(const struct target_output *outputs, size_t count,
                                     struct partition *partition, struct error *error);
void partition_free(struct partition *partition);
