#include "codec/tinker/rewrite.h"

/* A list of ascending item numbers, stored as SLEB128 differences and decoded on demand. */
struct number_list {
    struct cursor differences;
    uint64_t left; /* including `next` */
    uint32_t next;
};

static void load_next_number(struct number_list *list)
{
    list->next += (uint32_t)cursor_sleb(&list->differences);
}

static struct number_list read_number_list(struct cursor *chunks)
{
    struct number_list list = {.left = cursor_uleb(chunks)};
    list.differences = *chunks;
    for (uint64_t i = 0; i < list.left && !chunks->failed; i++)
        cursor_sleb(chunks);
    load_next_number(&list);
    return list;
}

static inline bool consume_if_next(struct number_list *list, uint32_t number)
{
    if (!list->left || list->next != number)
        return false;
    list->left--;
    load_next_number(list);
    return true;
}

/* Returns how many numbers from `number` on precede the list's next one, but at most `limit`. */
static uint32_t count_before_next(const struct number_list *list, uint32_t number, uint32_t limit)
{
    return list->left && list->next - number < limit ? list->next - number : limit;
}

struct merge {
    struct rewrite *rewrite;
    enum dex_section section;
    struct cursor chunk;
    uint32_t old_count;
    /* A replaced item has the same number in both files. */
    struct number_list deleted, added, replacing, replaced;
};

/* An item in the diff is unaligned, and already holds its final references. */
static struct span read_literal_item(struct cursor *chunks, enum dex_section section)
{
    struct cursor item =
        cursor_at((struct span){chunks->data + chunks->at, cursor_left(chunks)}, 0);
    return cursor_take(chunks, dex_walk(section, &item, nullptr, nullptr) ? item.at : UINT64_MAX);
}

static void copy_literal_item(struct merge *merge)
{
    struct span item = read_literal_item(&merge->chunk, merge->section);
    rewrite_start_new(merge->rewrite, merge->section);
    output_write_bytes(&merge->rewrite->out, item.data, item.size);
}

void merge_skip_chunk(struct cursor *chunks, enum dex_section section)
{
    read_number_list(chunks);
    uint64_t literal_count = read_number_list(chunks).left;
    for (literal_count += read_number_list(chunks).left; literal_count && !chunks->failed;
         literal_count--)
        read_literal_item(chunks, section);
}

/* Drops the next old item if deleted or replaced; else rewrites old items up to the next change. */
static void process_old_items(struct merge *merge)
{
    struct rewrite *rewrite = merge->rewrite;
    bool deleted = consume_if_next(&merge->deleted, rewrite->old_number);
    bool replaced = consume_if_next(&merge->replaced, rewrite->old_number);
    if (deleted || replaced) {
        rewrite->own_relocations->new_values[rewrite_start_old(rewrite, merge->section)] =
            DEX_NO_INDEX;
        dex_walk(merge->section, &rewrite->in, nullptr, nullptr);
        return;
    }
    uint32_t retained_count = merge->old_count - rewrite->old_number;
    retained_count = count_before_next(&merge->deleted, rewrite->old_number, retained_count);
    retained_count = count_before_next(&merge->replaced, rewrite->old_number, retained_count);
    retained_count = count_before_next(&merge->added, rewrite->new_number, retained_count);
    retained_count = count_before_next(&merge->replacing, rewrite->new_number, retained_count);
    rewrite_items(rewrite, merge->section, retained_count);
}

bool merge_section(struct rewrite *rewrite, const struct dex *old, enum dex_section section,
                   struct cursor chunk, struct error *error)
{
    struct merge merge = {rewrite, section, chunk, .old_count = dex_get_count(old, section)};
    merge.deleted = read_number_list(&merge.chunk);
    merge.added = read_number_list(&merge.chunk);
    merge.replacing = merge.replaced = read_number_list(&merge.chunk);
    uint64_t new_count = merge.old_count + merge.added.left - merge.deleted.left;
    bool by_offset = section >= DEX_TABLE_COUNT && section != DEX_STRING_DATA;
    if (!relocations_init(rewrite->own_relocations, merge.old_count, by_offset, error))
        return false;

    rewrite->in = cursor_at(old->bytes, old->sections[section].offset);
    while (!merge.chunk.failed && !rewrite->in.failed && !rewrite->out.failed) {
        if (consume_if_next(&merge.added, rewrite->new_number) ||
            consume_if_next(&merge.replacing, rewrite->new_number))
            copy_literal_item(&merge);
        else if (rewrite->old_number < merge.old_count)
            process_old_items(&merge);
        else
            break;
    }

    const char *name = dex_section_formats[section].name;
    if (rewrite->scratch->addresses.failed || rewrite->scratch->handler_offsets.failed)
        return FAIL_MEMORY(error);
    if (merge.chunk.failed)
        return FAIL(error, ERROR_MALFORMED, "the diff's %s chunk is cut short or damaged", name);
    if (rewrite->in.failed)
        return FAIL(error, ERROR_MALFORMED, "%s %u of the old dex cannot be rewritten", name,
                    rewrite->old_number - 1);
    if (rewrite->out.failed || (section == DEX_STRING_DATA && rewrite->string_ids->failed) ||
        rewrite->new_number != new_count || merge.deleted.left || merge.added.left ||
        merge.replacing.left)
        return FAIL(error, ERROR_MALFORMED, "the diff's %s chunk does not fit the old dex", name);
    return relocations_build_index(rewrite->own_relocations, merge.old_count, error);
}
