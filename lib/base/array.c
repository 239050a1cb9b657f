#include "base/array.h"

#include "base/span.h"

enum { MIN_GROWTH_BYTES = 64 };

void *array_grow(void *items, size_t element_size, size_t count, size_t extra, size_t *capacity,
                 bool *failed)
{
    if (*failed || (items && extra <= *capacity - count))
        return items;
    size_t new_capacity =
        max_size(count + extra, *capacity + *capacity / 2 + MIN_GROWTH_BYTES / element_size + 1);
    bool fits = extra <= SIZE_MAX / 2 / element_size - count;
    void *grown = fits ? realloc(items, new_capacity * element_size) : NULL;
    if (!grown) {
        *failed = true;
        return items;
    }
    *capacity = new_capacity;
    return grown;
}
