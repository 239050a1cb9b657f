/* Input parts: a dex file of the base and of the fix, then a library of each. Walks every item of
 * the fix's dex file, and runs the checks on it as part of a fixed build and as a loose file. */
#include "format/dex/walk.h"
#include "harness.h"
#include "pack/checks/checks.h"

#define LIBRARY "lib/x86_64/libsample.so"

static void require_in_bounds(void *dex, const struct dex_reference *reference)
{
    REQUIRE(reference->at + reference->size <= ((struct dex *)dex)->bytes.size);
}

static void walk_dex(struct span file)
{
    struct error error;
    struct dex dex = {};
    while (fuzz_check_result(dex_open(file, dex.next_header, &dex, &error), &error)) {
        for (enum dex_section section = 0; section < DEX_SECTION_COUNT; section++) {
            struct cursor items = cursor_at(file, dex.sections[section].offset);
            for (uint32_t remaining_count = dex_get_count(&dex, section);
                 remaining_count && !items.failed; remaining_count--) {
                dex_align(section, &items);
                struct cursor copy = items;
                if (dex_walk(section, &items, require_in_bounds, &dex))
                    REQUIRE(dex_walk(section, &copy, nullptr, nullptr) && copy.at == items.at);
            }
        }
        if (!dex.next_header)
            break;
    }
}

/* Sets only `zip`, since these checks read no other field. */
static struct apk make_apk(struct span dex, struct span library)
{
    const struct named_file files[] = {{"classes.dex", dex}, {LIBRARY, library}};
    struct error error;
    struct apk apk = {};
    REQUIRE(zip_open(fuzz_build_zip(files, COUNT_OF(files)), &apk.zip, &error));
    return apk;
}

static void run_checks(struct apk *base, const struct apk *fixed, struct loose_file *loose)
{
    struct error error;
    struct diagnostics diagnostics = fuzz_create_diagnostics();
    struct comparison comparison;
    REQUIRE(comparison_open(base, "base.apk", fixed, "fixed.apk", &comparison, &error));
    struct fix fix = {
        .base = &(struct build){base, 1, "base.apk"},
        .comparisons = &comparison,
        .dexes = loose,
        .dex_count = loose != nullptr,
    };
    fuzz_check_result(check_code(&comparison, &diagnostics, &error) &&
                          check_libraries(&fix, &diagnostics, &error) &&
                          check_references(&fix, &diagnostics, &error),
                      &error);
    comparison_close(&comparison);
}

void fuzz_run_input(struct span input)
{
    struct cursor parts = cursor_at(input, 0);
    struct span old = fuzz_read_part(&parts), new = fuzz_copy_dex_part(&parts);
    walk_dex(new);
    struct apk base = make_apk(old, fuzz_read_part(&parts)),
               fixed = make_apk(new, fuzz_read_part(&parts));
    run_checks(&base, &fixed, nullptr);
    run_checks(&base, nullptr, &(struct loose_file){.path = "fix.dex", .bytes = new});
    apk_close(&base);
    apk_close(&fixed);
}
