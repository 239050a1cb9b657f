#include "codec/dex/normalized_item.h"

bool normalized_walk_item(enum dex_section section, struct cursor *cursor, dex_visitor visit,
                          void *context)
{
    if (section == DEX_DEBUG_INFO) {
        struct cursor after = *cursor;
        uint32_t line = (uint32_t)cursor_uleb(&after);
        if (!after.failed)
            visit(context, &(struct dex_reference){(enum dex_section)LINE_NUMBERS, DEX_FORM_ULEB,
                                                   line, cursor->at, after.at - cursor->at});
    }
    return dex_walk(section, cursor, visit, context);
}

struct reader {
    const struct file_index *file;
    struct normalized_item *normalized;
    struct rewrite rewrite;
};

static void extract_reference(void *context, const struct dex_reference *reference)
{
    struct reader *reader = context;
    uint32_t target = reference->target;
    rewrite_copy_until(&reader->rewrite, reference->at);
    array_push(&reader->normalized->references,
               (struct item_reference){
                   (uint32_t)(reader->rewrite.output - reader->normalized->storage.data), target,
                   target == LINE_NUMBERS
                       ? reference->value
                       : file_index_find_item(reader->file, target, reference->value)});
    rewrite_reference(&reader->rewrite, reference,
                      reference->form == DEX_FORM_ULEB_P1 ? DEX_NO_INDEX : 0);
}

void normalized_read_item(struct normalized_item *normalized, const struct item_index *item_index,
                          enum dex_section section, uint32_t item)
{
    const struct file_index *file = item_index_find_file(item_index, section, item);
    struct cursor cursor = file_index_get_item(file, section, item);
    normalized_clear(normalized);
    if (section == DEX_STRING_DATA) {
        cursor_uleb(&cursor);
        normalized->masked_bytes = cursor_take(&cursor, cursor_left(&cursor) - 1);
        return;
    }

    /* The masked bytes are never longer than the item. */
    if (!buffer_reserve(&normalized->storage, cursor_left(&cursor) + REWRITE_OVERRUN))
        return;
    struct reader reader = {file, normalized,
                            rewrite_start(file->dex.bytes, cursor.at, normalized->storage.data)};
    normalized_walk_item(section, &cursor, extract_reference, &reader);
    rewrite_copy_until(&reader.rewrite, cursor.at);
    normalized->storage.size = (size_t)(reader.rewrite.output - normalized->storage.data);
    normalized->masked_bytes = buffer_span(&normalized->storage);
    if (has_implied_size(section, normalized->masked_bytes))
        store_u32(normalized->storage.data + DEX_CODE_UNITS_OFFSET, 0);
}

void normalized_read_renumbered(struct normalized_item *normalized, const struct item_map *map,
                                enum dex_section section, uint32_t item)
{
    normalized_read_item(normalized, map->old, section, item);
    size_t kept_count = 0;
    FOR_EACH (reference, &normalized->references) {
        if (reference->target != LINE_NUMBERS && reference->item != NO_ITEM) {
            reference->item = item_map_get_new_item(map, reference->target, reference->item);
            if (reference->item == NO_ITEM)
                continue;
        }
        normalized->references.items[kept_count++] = *reference;
    }
    normalized->references.count = kept_count;
}

void normalized_clear(struct normalized_item *normalized)
{
    normalized->masked_bytes.size = normalized->storage.size = normalized->references.count = 0;
}

void normalized_free(struct normalized_item *normalized)
{
    buffer_free(&normalized->storage);
    array_free(&normalized->references);
}
