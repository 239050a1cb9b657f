/* Opens the inputs of a pack request, a fixed build or loose files, and compares them with the
 * base. */
#pragma once

#include "pack/diagnostics.h"
#include "pack/inputs/build.h"
#include "pack/inputs/comparison.h"
#include "pack/inputs/resource_mapping.h"
#include "pack/request.h"

struct loose_file {
    const char *path;
    struct span bytes;
    struct span mapped_bytes;    /* empty if `bytes` belongs to the request */
    char name[STAGED_PATH_SIZE]; /* the APK entry that it replaces or is diffed against */
};

struct fix {
    const struct build *base;
    struct comparison *comparisons; /* one for each APK of the base, in its order */
    bool is_loose;                  /* true without --fixed */
    struct build fixed;             /* --fixed, or the one APK of --res */
    struct resource_mapping base_mapping, fixed_mapping;
    struct loose_file *dexes, *libraries;
    size_t dex_count, library_count;
};

/* Reads and compares the inputs, and reverts excluded entries. Refuses a fix with another package
 * or another set of splits. Call fix_close even after a failure. */
[[nodiscard]] bool fix_open(const struct pack_request *request, const struct build *base,
                            struct fix *fix, struct diagnostics *diagnostics, struct error *error);
void fix_close(struct fix *fix);
