/* Generated entry points that forward a call through a table of routes. One pointer selects the
 * table, so one store switches all of them.
 *
 * Compiled code passes the callee's ArtMethod in the first argument register. Thunk n sets that
 * register to routes[n].method, and jumps to *routes[n].entry. */
#pragma once

#include "base/error.h"

enum { THUNK_COUNT = 512 };

struct route {
    void *method;
    void *const *entry;
};

/* Returns the code of all thunks, which is never freed, or NULL. A thunk reloads `*routes`. */
char *thunks_create(struct route *const *routes, struct error *error);
void *thunks_get_entry(char *thunks, unsigned index);
