#include "rebuild/part_contents.h"

#include <stdlib.h>

#include "rebuild/recipe.h"

static bool read_count(struct cursor *stream, size_t *count, struct error *error)
{
    uint64_t declared_count = cursor_uleb(stream);
    if (declared_count > MAX_PART_ENTRIES)
        return FAIL(error, ERROR_LIMIT, "a part lists more than %d entries", MAX_PART_ENTRIES);
    *count = (size_t)declared_count;
    return true;
}

static bool read_sources(struct cursor *stream, struct delta_sources *sources, struct error *error)
{
    if (!read_count(stream, &sources->count, error))
        return false;
    sources->indices = calloc(sources->count + 1, sizeof *sources->indices);
    if (!sources->indices)
        return FAIL_MEMORY(error);
    uint64_t index = 0;
    for (size_t i = 0; i < sources->count; i++) {
        index += (uint64_t)cursor_sleb(stream);
        if (index >= sources->base->count || !sources->base->entries[index].name)
            return FAIL(error, ERROR_WRONG_BASE, "it needs an entry that the installed APK lacks");
        sources->indices[i] = (size_t)index;
        if (sources_get_entry(sources, i)->size > MAX_PART_SIZE - sources->size)
            return FAIL(error, ERROR_LIMIT, "a part's sources are larger than %d MiB",
                        MAX_PART_SIZE >> 20);
        sources->size += (size_t)sources_get_entry(sources, i)->size;
    }
    return true;
}

static const char *read_name(struct cursor *stream)
{
    struct span name = cursor_take(stream, cursor_uleb(stream));
    bool ok = name.size > 1 && memchr(name.data, 0, name.size) == name.data + name.size - 1;
    return ok ? (const char *)name.data : nullptr;
}

static bool read_entries(struct cursor *stream, size_t remaining_size,
                         struct part_contents *contents, struct error *error)
{
    size_t replaced_count;
    if (!read_count(stream, &contents->entry_count, error) ||
        !read_count(stream, &replaced_count, error))
        return false;
    contents->entries = calloc(contents->entry_count + 1, sizeof *contents->entries);
    if (!contents->entries)
        return FAIL_MEMORY(error);
    bool ok = replaced_count <= min_size(contents->sources.count, contents->entry_count);
    for (size_t i = 0; ok && i < contents->entry_count; i++) {
        const struct zip_entry *old =
            i < replaced_count ? sources_get_entry(&contents->sources, i) : nullptr;
        const char *name = old ? old->name : read_name(stream);
        uint64_t size = (old ? old->size : 0) + (uint64_t)cursor_sleb(stream);
        ok = name && size <= remaining_size;
        contents->entries[i] = (struct part_entry){name, (size_t)size};
        remaining_size -= (size_t)size;
    }
    return (ok && !remaining_size) ||
           FAIL(error, ERROR_MALFORMED, "a part's list of entries is not valid");
}

bool part_contents_read(struct cursor *stream, const struct base_index *base, bool is_archive,
                        size_t part_size, struct part_contents *contents, struct error *error)
{
    *contents = (struct part_contents){.sources.base = base};
    return read_sources(stream, &contents->sources, error) &&
           (!is_archive || read_entries(stream, part_size, contents, error));
}

void part_contents_free(struct part_contents *contents)
{
    free(contents->sources.indices);
    free(contents->entries);
    *contents = (struct part_contents){};
}
