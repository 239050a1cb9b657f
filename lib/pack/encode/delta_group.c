#include "pack/encode/delta_group.h"

#include "base/text.h"
#include "codec/codec.h"
#include "pack/encode/dex_part.h"
#include "rebuild/part_contents.h"

static bool encode_kept_entries(const struct delta_group *group, struct delta *delta,
                                struct error *error)
{
    size_t count = group->matcher->base.count;
    uint8_t *keep = buffer_extend(&delta->streams[CONTENTS_STREAM], count);
    if (!keep)
        return FAIL_MEMORY(error);
    memset(keep, BASE_ENTRY_OMIT, count);
    for (size_t i = 0; i < group->output->entry_count; i++) {
        const struct target_entry *entry = &group->output->entries[i];
        size_t match_index = matcher_find_unchanged(group->matcher, entry);
        if (match_index != NO_MATCH)
            keep[match_index] = entry->stored || text_equal(entry->name, APK_RESOURCE_TABLE)
                                    ? BASE_ENTRY_STORE
                                    : BASE_ENTRY_COPY;
    }
    return true;
}

static bool join_members(const struct delta_group *group, struct buffer *joined,
                         struct error *error)
{
    for (size_t i = 0; i < group->member_count; i++) {
        const struct target_entry *target = group->members[i].target;
        if (!target->entry)
            buffer_append(joined, target->contents.data, target->contents.size);
        else if (!zip_extract(target->zip, target->entry, joined, error))
            return false;
    }
    return buffer_check(joined, error);
}

static void add_source(struct delta_sources *sources, size_t match_index)
{
    if (match_index == NO_MATCH ||
        sources->base->entries[match_index].size > MAX_PART_SIZE - sources->size)
        return;
    sources->indices[sources->count++] = match_index;
    sources->size += (size_t)sources->base->entries[match_index].size;
}

static void set_sources_to_matches(const struct delta_group *group, struct delta_sources *sources)
{
    sources->count = sources->size = 0;
    for (size_t i = 0; i < group->member_count; i++)
        add_source(sources, group->members[i].match_index);
}

/* Writes the source indices and, for an archive, the members' names and sizes. The leading members
 * that replace their sources need no name, and their sizes are relative to the sources'. */
static void write_contents(const struct delta_group *group, const struct delta_sources *sources,
                           struct buffer *stream)
{
    buffer_uleb(stream, sources->count);
    for (size_t i = 0; i < sources->count; i++)
        buffer_sleb(stream,
                    (int64_t)sources->indices[i] - (int64_t)(i ? sources->indices[i - 1] : 0));
    if (!group->output->archive)
        return;
    size_t replaced_count = 0;
    while (replaced_count < min_size(sources->count, group->member_count) &&
           group->members[replaced_count].replaces &&
           group->members[replaced_count].match_index == sources->indices[replaced_count])
        replaced_count++;
    buffer_uleb(stream, group->member_count);
    buffer_uleb(stream, replaced_count);
    for (size_t i = 0; i < group->member_count; i++) {
        const struct target_entry *target = group->members[i].target;
        int64_t size = (int64_t)target_entry_get_size(target);
        if (i < replaced_count) {
            size -= (int64_t)sources_get_entry(sources, i)->size;
        } else {
            buffer_uleb(stream, strlen(target->name) + 1);
            buffer_append(stream, target->name, strlen(target->name) + 1);
        }
        buffer_sleb(stream, size);
    }
}

/* Encodes `new` with the first of `codecs` that supports it and its sources. */
static bool try_codecs(struct delta_group *group, const Patchd__Codec *codecs, size_t count,
                       const struct delta_sources *sources, struct span new, struct delta *delta,
                       struct error *error)
{
    struct loaded_sources old = {};
    bool is_encoded = false, ok = sources_join(sources, &old, error);
    for (size_t i = 0; ok && !is_encoded && i < count; i++) {
        group->part.codec = codecs[i];
        is_encoded = codec_encode(codecs[i], &old.input, new, delta, error);
        ok = is_encoded || error->code != ERROR_SYSTEM;
    }
    sources_unload(&old);
    return is_encoded;
}

static bool encode_with_best_codec(struct delta_group *group, struct delta_sources *sources,
                                   struct span new, struct delta *delta, struct error *error)
{
    static const Patchd__Codec delta_codecs[] = {
        PATCHD__CODEC__CODEC_ELF, PATCHD__CODEC__CODEC_RESOURCES, PATCHD__CODEC__CODEC_BYTES};
    static const Patchd__Codec literal = PATCHD__CODEC__CODEC_LITERAL;
    bool is_encoded = false;
    group->part.codec = PATCHD__CODEC__CODEC_DEX;
    if (group->member_count == 1 && !dex_part_encode(group->matcher, group->members->match_index,
                                                     new, sources, delta, &is_encoded, error))
        return false;
    if (is_encoded)
        return true;
    set_sources_to_matches(group, sources);
    if (sources->size) {
        if (!try_codecs(group, delta_codecs, COUNT_OF(delta_codecs), sources, new, delta, error))
            return false;
        /* A delta must save 1/16 of the size to justify the time and memory for its sources. */
        if (delta_get_size(delta) < new.size - new.size / 16)
            return true;
        delta_free(delta);
    }
    sources->count = sources->size = 0;
    return try_codecs(group, &literal, 1, sources, new, delta, error);
}

static bool encode_part(struct delta_group *group, struct delta *delta, struct error *error)
{
    CLEANUP(buffer_free) struct buffer new = {};
    AUTO_FREE ARRAY_OF(size_t) indices = {};
    if (!array_reserve(&indices, group->member_count + DEX_DELTA_MAX_BASES))
        return FAIL_MEMORY(error);
    patchd__part__init(&group->part);
    struct delta_sources sources = {.base = &group->matcher->base, .indices = indices.items};
    if (!join_members(group, &new, error) ||
        !encode_with_best_codec(group, &sources, buffer_span(&new), delta, error))
        return false;
    write_contents(group, &sources, &delta->streams[CONTENTS_STREAM]);
    group->part.size = (uint32_t)new.size;
    group->part.hash = (ProtobufCBinaryData){sizeof group->hash, group->hash};
    return content_hash_compute(buffer_span(&new), group->hash, error) && delta_check(delta, error);
}

bool delta_group_encode(struct delta_group *group, struct delta *delta, struct error *error)
{
    if (!group->member_count)
        return encode_kept_entries(group, delta, error);
    return encode_part(group, delta, error) ||
           FAIL_IN(error, "cannot encode %s", group->members->target->name);
}
