#include "codec/dex/residual.h"

void residual_cover_items(range_array *covered, const struct file_index *file_index)
{
    for (size_t section = 0; section < ITEM_SECTIONS; section++)
        array_push(covered, (struct range){file_index->sections[section].start,
                                           file_index->sections[section].end});
}

static int compare_starts(const void *left, const void *right)
{
    const struct range *a = left;
    const struct range *b = right;
    return COMPARE_NUMBERS(a->start, b->start);
}

size_t residual_invert_ranges(range_array *ranges, uint32_t file_size)
{
    array_push(ranges, (struct range){file_size, file_size});
    if (ranges->failed)
        return 0;
    array_sort(ranges, compare_starts);

    size_t count = 0;
    size_t size = 0;
    uint32_t offset = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        struct range range = ranges->items[i];
        if (range.start > offset) {
            ranges->items[count++] = (struct range){offset, range.start};
            size += range.start - offset;
        }
        offset = (uint32_t)max_size(offset, range.end);
    }
    ranges->count = count;
    return size;
}

void residual_collect_bytes(struct span file, range_array *covered, struct buffer *residual)
{
    residual_invert_ranges(covered, (uint32_t)file.size);
    residual->failed |= covered->failed;
    FOR_EACH (range, covered)
        buffer_append(residual, file.data + range->start, range->end - range->start);
}
