/* Allocation that never returns nullptr: on failure, patchctl prints an error and exits. */
#pragma once

#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "cli/command.h"

static inline void *require_allocation(void *memory)
{
    if (memory)
        return memory;
    fputs("patchctl: out of memory\n", stderr);
    exit(EXIT_FAILED);
}

static inline void *xcalloc(size_t count, size_t size)
{
    return require_allocation(calloc(count ? count : 1, size));
}

#define xstrdup(text) ((char *)require_allocation(strdup(text)))
#define xarray_push(array, ...) require_allocation(array_push(array, __VA_ARGS__))
