#include "pack/encode/partition.h"

#include <inttypes.h>

#include "base/text.h"
#include "format/apk/distribution.h"
#include "pack/encode/dex_part.h"

constexpr uint64_t MAX_GROUPED_ENTRY_SIZE = 512 << 10;
constexpr uint64_t MAX_GROUP_SIZE = 1 << 20;

static bool has_own_codec(const char *name)
{
    return text_ends_with(name, ".dex") || text_ends_with(name, ".so") ||
           text_equal(name, APK_RESOURCE_TABLE);
}

static Patchd__Content get_content_type(const struct target_output *output, const char *name)
{
    switch (output->role) {
    case PATCHD__ROLE__ROLE_RESOURCES:
        return PATCHD__CONTENT__CONTENT_RESOURCES;
    case PATCHD__ROLE__ROLE_LIBRARY:
        return PATCHD__CONTENT__CONTENT_LIBRARY;
    case PATCHD__ROLE__ROLE_INSTANT:
        return PATCHD__CONTENT__CONTENT_OTHER;
    default:
        return !output->archive || text_ends_with(name, ".dex") ? PATCHD__CONTENT__CONTENT_DEX
                                                                : PATCHD__CONTENT__CONTENT_OTHER;
    }
}

/* Returns the size that counts towards MAX_GROUP_SIZE: the target's or the match's, if larger. */
static uint64_t get_member_size(const struct base_matcher *matcher,
                                const struct group_member *member)
{
    uint64_t new = target_entry_get_size(member->target);
    uint64_t old =
        member->match_index == NO_MATCH ? 0 : matcher->base.entries[member->match_index].size;
    return new > old ? new : old;
}

static struct delta_group *add_group(struct partition *partition,
                                     const struct target_output *output,
                                     const struct base_matcher *matcher, const char *name)
{
    struct delta_group *group = &partition->groups[partition->group_count++];
    *group = (struct delta_group){.output = output,
                                  .matcher = matcher,
                                  .content = get_content_type(output, name),
                                  .members = partition->members + partition->member_count};
    return group;
}

/* The order in which an archive's entries are rebuilt. */
enum batch { BATCH_REPLACING, BATCH_ADDED, BATCH_ALONE, BATCH_COUNT };

/* Sets the member's match, and returns its batch. */
static enum batch classify_member(const struct target_output *output,
                                  const struct base_matcher *matcher, struct group_member *member)
{
    member->match_index = matcher_find_by_name(matcher, member->target->name);
    member->replaces = member->match_index != NO_MATCH;
    if (!member->replaces)
        member->match_index = matcher_find_renamed(matcher, member->target);
    if (member->match_index != NO_MATCH &&
        !apk_entry_is_invariant(&matcher->base.entries[member->match_index]))
        *member = (struct group_member){.target = member->target, .match_index = NO_MATCH};
    if (!output->archive || has_own_codec(member->target->name) ||
        get_member_size(matcher, member) > MAX_GROUPED_ENTRY_SIZE)
        return BATCH_ALONE;
    return member->replaces ? BATCH_REPLACING : BATCH_ADDED;
}

static void partition_entries(struct partition *partition, const struct target_output *output,
                              const struct base_matcher *matcher)
{
    struct delta_group *group = nullptr;
    uint64_t group_size = 0;
    for (enum batch batch = 0; batch < BATCH_COUNT; batch++)
        for (size_t i = 0; i < output->entry_count; i++) {
            struct group_member member = {.target = &output->entries[i]};
            if ((output->archive && matcher_find_unchanged(matcher, member.target) != NO_MATCH) ||
                classify_member(output, matcher, &member) != batch)
                continue;
            group_size += get_member_size(matcher, &member);
            if (!group || batch == BATCH_ALONE || group_size > MAX_GROUP_SIZE ||
                group->member_count == MAX_PART_ENTRIES) {
                group = add_group(partition, output, matcher, member.target->name);
                group_size = get_member_size(matcher, &member);
            }
            partition->members[partition->member_count++] = member;
            group->member_count++;
        }
}

static bool check_output(const struct target_output *output, struct error *error)
{
    if (!output->archive && output->entry_count != 1)
        return FAIL(error, ERROR_MALFORMED, "%s is not an archive, but has %zu entries",
                    output->path, output->entry_count);
    for (size_t i = 0; i < output->entry_count; i++) {
        const struct target_entry *entry = &output->entries[i];
        if (!(output->archive && entry->unchanged) && target_entry_get_size(entry) > MAX_PART_SIZE)
            return FAIL(error, ERROR_LIMIT,
                        "%s has %" PRIu64 " bytes; the limit for a changed file is %d MiB",
                        entry->name, target_entry_get_size(entry), MAX_PART_SIZE >> 20);
    }
    return true;
}

bool partition_outputs(const struct target_output *outputs, size_t count,
                       struct partition *partition, struct error *error)
{
    *partition = (struct partition){};
    size_t capacity = count + 1;
    for (size_t i = 0; i < count; i++) {
        if (!check_output(&outputs[i], error))
            return false;
        capacity += outputs[i].entry_count;
    }
    partition->matchers = calloc(count + 1, sizeof *partition->matchers);
    partition->members = calloc(capacity, sizeof *partition->members);
    partition->groups = calloc(capacity, sizeof *partition->groups);
    if (!partition->matchers || !partition->members || !partition->groups)
        return FAIL_MEMORY(error);
    for (const struct target_output *output = outputs; output < outputs + count; output++) {
        struct base_matcher *matcher = partition->matchers;
        while (matcher->base.zip && matcher->base.zip != &output->base->zip)
            matcher++;
        if (!matcher->base.zip) {
            partition->matcher_count++;
            if (!matcher_open(matcher, output->base, outputs, count, error) ||
                !dex_part_load_candidates(matcher, error))
                return false;
        }
        if (output->archive) /* the list of kept entries */
            add_group(partition, output, matcher, "");
        partition_entries(partition, output, matcher);
    }
    return true;
}

void partition_free(struct partition *partition)
{
    for (size_t i = 0; i < partition->matcher_count; i++)
        matcher_close(&partition->matchers[i]);
    free(partition->matchers);
    free(partition->members);
    free(partition->groups);
}
