/* Input parts: the manifest and the resource table of a base, then those of a fix. Parses them and
 * runs the manifest and resource checks on their differences. */
#include "base/text.h"
#include "harness.h"
#include "pack/checks/checks.h"
#include "pack/inputs/store_additions.h"

static bool open_next_apk(struct cursor *input, struct apk *apk)
{
    struct span manifest = fuzz_copy_part(input);
    const struct named_file files[] = {
        {APK_MANIFEST, manifest},
        {APK_RESOURCE_TABLE, fuzz_copy_part(input)},
        {"res/layout/main.xml", manifest},
    };
    struct error error;
    if (!fuzz_check_result(apk_open(fuzz_build_zip(files, COUNT_OF(files)), apk, &error), &error))
        return false;
    REQUIRE(name_is_package(apk->package) && (!*apk->split || name_is_package(apk->split)));
    char value[32];
    apk_get_meta_data(apk, "TINKER_ID", value, sizeof value);
    return true;
}

static void compare_apks(const struct apk *base, const struct apk *fixed, bool is_loose)
{
    struct error error;
    struct diagnostics diagnostics = fuzz_create_diagnostics();
    struct comparison comparison;
    if (fuzz_check_result(
            comparison_open(base, "base.apk", fixed, "fixed.apk", &comparison, &error), &error) &&
        fuzz_check_result(store_additions_keep(&comparison, is_loose, &diagnostics, &error),
                          &error)) {
        fuzz_check_result(check_manifest(&comparison, &diagnostics, &error), &error);
        fuzz_check_result(check_resources(&comparison, is_loose, &diagnostics, &error), &error);
    }
    comparison_close(&comparison);
}

void fuzz_run_input(struct span input)
{
    struct cursor parts = cursor_at(input, 0);
    struct apk base = {}, fixed = {};
    if (open_next_apk(&parts, &base) && open_next_apk(&parts, &fixed))
        compare_apks(&base, &fixed, input.size % 2);
    apk_close(&fixed);
    apk_close(&base);
}
