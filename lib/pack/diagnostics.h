/* The notes, warnings and refusals of pack. Checks report every problem and continue. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum diagnostic_kind {
    DIAGNOSTIC_NOTE,
    DIAGNOSTIC_WARNING,

    /* Refusals that `force` or `allowed_refusals` turns into warnings. */
    REFUSAL_MANIFEST,
    REFUSAL_RESOURCE_IDS,
    REFUSAL_RESOURCE_FILES,
    REFUSAL_REFERENCES,
    REFUSAL_LINKAGE,
    REFUSAL_INLINING,
    REFUSAL_LOADER,
    REFUSAL_LIBRARY_ABI,
    REFUSAL_PAGE_ALIGNMENT,
    REFUSAL_ABI_COVERAGE,
    REFUSAL_PREVIOUS,
    REFUSAL_INSTANT_MAPPING,
    REFUSAL_INSTANT_PLATFORM,
    REFUSAL_INSTANT_INITIALIZER,
    REFUSAL_INSTANT_SERIALIZATION,
    REFUSAL_INSTANT_CALLERS,
    REFUSAL_TINKER_ID,
    REFUSAL_TINKER_SIGNATURE,
    REFUSAL_TINKER_TEST_FILES,

    /* Refusals that no option overrides. */
    REFUSAL_LIBRARY_FORMAT,
    REFUSAL_REMOVED_LIBRARY,
    REFUSAL_ISOLATED_SPLITS,
    REFUSAL_DUPLICATE_CLASS,
    REFUSAL_WRONG_MAPPING,
    REFUSAL_WRONG_APP,
    REFUSAL_NO_CHANGE,
    REFUSAL_INSTANT_TARGET,
    REFUSAL_INSTANT_REFERENCES,
    REFUSAL_TINKER_PATCH,

    DIAGNOSTIC_KIND_COUNT,
    FIRST_REFUSAL = REFUSAL_MANIFEST,
    FIRST_MANDATORY_REFUSAL = REFUSAL_LIBRARY_FORMAT,
};

struct check_description {
    const char *name; /* the argument of --allow */
    const char *summary;
};

/* Indexed by refusal. */
extern const struct check_description check_descriptions[DIAGNOSTIC_KIND_COUNT];

struct diagnostics {
    /* Called with each message, as one printable line. An overridden refusal has the kind
     * DIAGNOSTIC_WARNING. */
    void (*report)(void *context, enum diagnostic_kind kind, const char *text);
    void *context;
    bool force;
    bool allowed_refusals[FIRST_MANDATORY_REFUSAL];
    const char *split;                    /* prefixes each message, unless it is nullptr or "" */
    size_t counts[DIAGNOSTIC_KIND_COUNT]; /* of the diagnostics passed to `report`, by kind */
};

void diagnostics_add(struct diagnostics *diagnostics, enum diagnostic_kind kind, const char *format,
                     ...) PRINTF_LIKE(3, 4);
/* Fails if there was a refusal. The message lists the --allow options that would override all. */
[[nodiscard]] bool diagnostics_check(const struct diagnostics *diagnostics, struct error *error);
