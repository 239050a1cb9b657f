#include "pack/diagnostics.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

const struct check_description check_descriptions[DIAGNOSTIC_KIND_COUNT] = {
    [REFUSAL_MANIFEST] = {"manifest", "a change to the manifest"},
    [REFUSAL_RESOURCE_IDS] = {"resource-ids", "a resource id that moved"},
    [REFUSAL_RESOURCE_FILES] = {"resource-files", "a missing file that the resource table names"},
    [REFUSAL_REFERENCES] = {"references", "a class or member that does not resolve"},
    [REFUSAL_LINKAGE] = {"linkage", "a use that ART rejects: access, static, final, class kind"},
    [REFUSAL_INLINING] = {"inlining", "a replaced method that R8 also inlined elsewhere"},
    [REFUSAL_LOADER] = {"loader", "a change to patchd's loader"},
    [REFUSAL_LIBRARY_ABI] = {"library-abi", "a library for an ABI that the base lacks"},
    [REFUSAL_PAGE_ALIGNMENT] = {"page-alignment", "a library that lost its 16 KB alignment"},
    [REFUSAL_ABI_COVERAGE] = {"abi-coverage", "--dex with a --lib for only some ABIs"},
    [REFUSAL_PREVIOUS] = {"previous", "a change of the --previous bundle that is reverted"},
    [REFUSAL_INSTANT_MAPPING] = {"instant-mapping", "an R8 base without --mapping"},
    [REFUSAL_INSTANT_PLATFORM] = {"instant-platform",
                                  "a member that only a platform class could have"},
    [REFUSAL_INSTANT_INITIALIZER] = {"instant-initializer",
                                     "a static initializer that would run early"},
    [REFUSAL_INSTANT_SERIALIZATION] = {"instant-serialization",
                                       "a change to a class's serialized form"},
    [REFUSAL_INSTANT_CALLERS] = {"instant-callers",
                                 "too many callers that may have inlined a target"},
    [REFUSAL_TINKER_ID] = {"tinker-id", "a missing or different TINKER_ID"},
    [REFUSAL_TINKER_SIGNATURE] = {"tinker-signature",
                                  "a Tinker patch without the base's signature"},
    [REFUSAL_TINKER_TEST_FILES] = {"tinker-test-files",
                                   "a Tinker patch without its test dex or asset"},
    [REFUSAL_LIBRARY_FORMAT] = {"library-format", "a library that is not built for its ABI"},
    [REFUSAL_REMOVED_LIBRARY] = {"removed-library", "a removed library"},
    [REFUSAL_ISOLATED_SPLITS] = {"isolated-splits", "a change to an isolated split"},
    [REFUSAL_DUPLICATE_CLASS] = {"duplicate-class", "a class in two --dex files"},
    [REFUSAL_WRONG_MAPPING] = {"wrong-mapping", "a mapping of another build"},
    [REFUSAL_WRONG_APP] = {"wrong-app", "another package, or other splits"},
    [REFUSAL_NO_CHANGE] = {"no-change", "a fix that equals the base"},
    [REFUSAL_INSTANT_TARGET] = {"instant-target", "a method that cannot be replaced"},
    [REFUSAL_INSTANT_REFERENCES] = {"instant-references",
                                    "a reference that an instant fix cannot link"},
    [REFUSAL_TINKER_PATCH] = {"tinker-patch", "a Tinker patch that does not rebuild from the base"},
};

void diagnostics_add(struct diagnostics *diagnostics, enum diagnostic_kind kind, const char *format,
                     ...)
{
    if (kind >= FIRST_REFUSAL && kind < FIRST_MANDATORY_REFUSAL &&
        (diagnostics->force || diagnostics->allowed_refusals[kind]))
        kind = DIAGNOSTIC_WARNING;
    diagnostics->counts[kind]++;

    char text[2 * ERROR_MESSAGE_SIZE] = "";
    if (diagnostics->split && *diagnostics->split)
        text_format(text, sizeof text, "split %s: ", diagnostics->split);
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, sizeof text - used, format, arguments);
    va_end(arguments);
    text_make_printable(text);
    diagnostics->report(diagnostics->context, kind, text);
}

bool diagnostics_check(const struct diagnostics *diagnostics, struct error *error)
{
    size_t count = 0;
    bool is_overridable = true;
    char options[ERROR_MESSAGE_SIZE] = "";
    for (enum diagnostic_kind refusal = FIRST_REFUSAL; refusal < DIAGNOSTIC_KIND_COUNT; refusal++) {
        if (!diagnostics->counts[refusal])
            continue;
        count += diagnostics->counts[refusal];
        is_overridable &= refusal < FIRST_MANDATORY_REFUSAL;
        text_append(options, sizeof options, " --allow %s", check_descriptions[refusal].name);
    }
    return !count || FAIL(error, ERROR_REFUSED, "no bundle was made, because of %zu refusal%s%s%s",
                          count, count == 1 ? "" : "s", is_overridable ? "; to override, add" : "",
                          is_overridable ? options : "");
}
