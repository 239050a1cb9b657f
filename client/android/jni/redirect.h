/* Redirects calls to ART's methods. Writes only an ArtMethod's entry point and flags, each
 * atomically, so other threads may be executing the method. Call from one thread only. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct art_layout {
    size_t method_flags, entry; /* offsets in an ArtMethod */
    void *interpreter;          /* the entry point that interprets any method */
    int sdk;
};

struct redirection {
    char *method;
    char *substitute; /* NULL runs the method's own body in the interpreter */
};

/* Call once, before the other functions. */
NODISCARD bool redirect_prepare(const struct art_layout *layout, struct error *error);
/* Atomically replaces the active redirections with `redirections`. A failure changes nothing. */
NODISCARD bool redirect_set_methods(const struct redirection *redirections, size_t count,
                                    struct error *error);
void redirect_restore_methods(void);
void redirect_clear_flags(char *method, uint32_t flags);
