/* The growable array. Initialize it with {0}; release it with array_free.
 *
 *     ARRAY_OF(struct match) matches = {0};
 *     array_push(&matches, (struct match){offset, size});
 *     FOR_EACH(match, &matches)
 *         total += match->size;
 *
 * A failed allocation sets `failed` permanently and discards later elements, so a caller appends
 * freely and calls array_check once. Growing invalidates pointers to elements. The macros evaluate
 * `array`, a pointer, more than once. Use a typedef to pass an array to a function. */
#pragma once

#include <stdlib.h>

#include "base/error.h"

#define ARRAY_OF(type)                                                                             \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
        bool failed;                                                                               \
    }

/* Returns storage for `count` + `extra` elements and updates `capacity`, or returns `items` and
 * sets `failed`. */
void *array_grow(void *items, size_t element_size, size_t count, size_t extra, size_t *capacity,
                 bool *failed);

#define ARRAY_ELEMENT_SIZE(array) sizeof(__typeof__((array)->items[0]))

/* Allocates capacity for `extra` more elements. Returns false on failure. */
#define array_reserve(array, extra)                                                                \
    ((array)->items = array_grow((array)->items, ARRAY_ELEMENT_SIZE(array), (array)->count,        \
                                 (extra), &(array)->capacity, &(array)->failed),                   \
     !(array)->failed)

/* Appends a value, which is evaluated before the array grows. Returns its address, or NULL. */
#define array_push(array, ...)                                                                     \
    __extension__({                                                                                \
        __typeof__((array)->items[0]) pushed_value = __VA_ARGS__;                                  \
        __typeof__((array)->items) pushed_item = NULL;                                             \
        if (((array)->count < (array)->capacity && !(array)->failed) || array_reserve(array, 1))   \
            *(pushed_item = &(array)->items[(array)->count++]) = pushed_value;                     \
        pushed_item;                                                                               \
    })

#define array_check(array, error) (!(array)->failed || FAIL_MEMORY(error))
#define array_free(array)                                                                          \
    (free((void *)(array)->items), (void)(*(array) = (__typeof__(*(array))){0}))

/* qsort and bsearch, which must not be given the NULL `items` of an empty array. */
#define array_sort(array, compare)                                                                 \
    ((array)->count ? qsort((array)->items, (array)->count, ARRAY_ELEMENT_SIZE(array), compare)    \
                    : (void)0)
#define array_find(array, key, compare)                                                            \
    ((__typeof__((array)->items))((array)->count ? bsearch(key, (array)->items, (array)->count,    \
                                                           ARRAY_ELEMENT_SIZE(array), compare)     \
                                                 : NULL))

/* Declares `item`, a pointer to each element in turn. The array must not grow meanwhile. */
#define FOR_EACH(item, array)                                                                      \
    for (__typeof__((array)->items + 0)(item) = (array)->items;                                    \
         (item) && (item) < (array)->items + (array)->count; (item)++)

/* Returns -1, 0 or 1, for comparison functions. */
#define COMPARE_NUMBERS(a, b) (((a) > (b)) - ((a) < (b)))

/* For CLEANUP on a pointer from malloc, and on an array, whose first member is such a pointer. */
static inline void free_indirect(void *address)
{
    void *memory;
    __builtin_memcpy(&memory, address, sizeof memory);
    free(memory);
}
#define AUTO_FREE CLEANUP(free_indirect)
