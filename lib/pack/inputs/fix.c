#include "pack/inputs/fix.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/text.h"
#include "pack/inputs/store_additions.h"

static bool check_same_app(const struct fix *fix, struct diagnostics *diagnostics,
                           struct error *error)
{
    const struct build *base = fix->base, *fixed = &fix->fixed;
    if (!text_equal(base->apks->package, fixed->apks->package))
        diagnostics_add(diagnostics, REFUSAL_WRONG_APP, "%s is the package %s, but the base is %s",
                        fixed->path, fixed->apks->package, base->apks->package);
    for (size_t i = 0; i < fixed->count; i++)
        if (!build_find_apk(base, fixed->apks[i].split))
            diagnostics_add(diagnostics, REFUSAL_WRONG_APP,
                            "%s has split %s, which the base lacks: a patch cannot add a split",
                            fixed->path, fixed->apks[i].split);
    for (size_t i = 0; !fix->is_loose && i < base->count; i++)
        if (!build_find_apk(fixed, base->apks[i].split))
            diagnostics_add(diagnostics, REFUSAL_WRONG_APP,
                            "%s lacks the base's split %s: a patch cannot remove a split",
                            fixed->path, base->apks[i].split);
    return diagnostics_check(diagnostics, error);
}

static bool open_fixed_build(const struct pack_request *request, struct fix *fix,
                             struct diagnostics *diagnostics, struct error *error)
{
    if (request->fixed)
        return build_open(request->fixed, &fix->fixed, error) &&
               check_same_app(fix, diagnostics, error);
    if (!request->resources)
        return true;
    if (!build_open_apk(request->resources, &fix->fixed, error))
        return FAIL_IN(error, "--res takes what `aapt2 link` writes");
    if (!zip_find(&fix->fixed.apks->zip, APK_RESOURCE_TABLE))
        return FAIL(error, ERROR_MALFORMED,
                    "--res takes what `aapt2 link` writes: %s has no " APK_RESOURCE_TABLE,
                    request->resources);
    return check_same_app(fix, diagnostics, error);
}

/* For --res. Gradle adds assets after aapt2 has run, so an APK without assets removes none. */
static void revert_non_resources(struct comparison *comparison, struct diagnostics *diagnostics)
{
    bool has_assets = false;
    FOR_EACH (item, &comparison->items)
        has_assets |= item->kind == ITEM_ASSET && item->new;
    FOR_EACH (item, &comparison->items) {
        if (!item->changed || item->kind == ITEM_MANIFEST || item->kind == ITEM_RESOURCE ||
            (item->kind == ITEM_ASSET && has_assets))
            continue;
        if (item->present)
            diagnostics_add(diagnostics, DIAGNOSTIC_WARNING,
                            "%s differs in --res, and is left out: it is no resource", item->name);
        item_revert(item);
    }
}

/* Returns the comparison of the APK that has the entry `name`, or else of the first with
 * libraries for its ABI, or else of the base APK. */
static struct comparison *find_library_apk(const struct fix *fix, const char *name)
{
    struct comparison *owner = nullptr;
    size_t directory_length = (size_t)(strrchr(name, '/') - name) + 1;
    for (size_t i = 0; i < fix->base->count; i++)
        FOR_EACH (item, &fix->comparisons[i].items)
            if (item->old && strncmp(item->name, name, directory_length) == 0 &&
                (!owner || text_equal(item->name, name)))
                owner = &fix->comparisons[i];
    return owner ? owner : fix->comparisons;
}

static bool map_loose_file(struct loose_file *file, struct error *error)
{
    bool ok = file_map(file->path, &file->mapped_bytes, error);
    file->bytes = file->mapped_bytes;
    return ok;
}

static bool add_library(struct fix *fix, const char *argument, struct diagnostics *diagnostics,
                        struct error *error)
{
    struct loose_file *file = &fix->libraries[fix->library_count++];
    int abi_length = (int)strcspn(argument, "=/");
    file->path = argument + abi_length + 1;
    if (argument[abi_length] != '=' ||
        !text_format(file->name, sizeof file->name, "lib/%.*s/%s", abi_length, argument,
                     basename(file->path)) ||
        !is_library_name(file->name) || !name_is_staged_path(file->name))
        return FAIL(error, ERROR_MALFORMED,
                    "--lib %s: give an ABI and a file with the library's name in the APK, as in "
                    "arm64-v8a=out/libfoo.so",
                    argument);
    for (const struct loose_file *earlier = fix->libraries; earlier < file; earlier++)
        if (text_equal(earlier->name, file->name))
            return FAIL(error, ERROR_REFUSED, "--lib gives %s twice", file->name);
    struct comparison *owner = find_library_apk(fix, file->name);
    if (!map_loose_file(file, error) ||
        !comparison_put_library(owner, file->name, file->bytes, error))
        return false;
    if (!zip_find(&owner->base->zip, file->name))
        diagnostics_add(diagnostics, DIAGNOSTIC_WARNING,
                        "the base has no %s, so it is added, and replaces nothing", file->name);
    return true;
}

static bool add_loose_files(const struct pack_request *request, struct fix *fix,
                            struct diagnostics *diagnostics, struct error *error)
{
    fix->dexes = calloc(request->dexes.count + 1, sizeof *fix->dexes);
    fix->libraries = calloc(request->libraries.count + 1, sizeof *fix->libraries);
    if (!fix->dexes || !fix->libraries)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < request->dexes.count; i++) {
        struct loose_file *file = &fix->dexes[fix->dex_count++];
        file->path = request->dexes.texts[i];
        if (request->renamed_dexes && request->renamed_dexes[i].size)
            file->bytes = buffer_span(&request->renamed_dexes[i]);
        else if (!map_loose_file(file, error))
            return false;
    }
    for (size_t i = 0; i < request->libraries.count; i++)
        if (!add_library(fix, request->libraries.texts[i], diagnostics, error))
            return false;
    return true;
}

/* These describe the installed APK to stores and to ART, and differ in nearly every build.
 * Including one would make devices write a whole archive even for a one-line fix. */
static const char *const build_metadata[] = {
    "META-INF/version-control-info.textproto",
    "META-INF/com/android/build/gradle/app-metadata.properties",
    "assets/dexopt/baseline.prof",
    "assets/dexopt/baseline.profm",
};

/* Reverts the items that match the fnmatch `pattern`. Returns whether any item matches. */
static bool exclude_entries(const struct fix *fix, const char *pattern, const char *reason,
                            struct diagnostics *diagnostics)
{
    bool matched = false;
    for (size_t i = 0; i < fix->base->count; i++) {
        diagnostics->split = fix->base->apks[i].split;
        FOR_EACH (item, &fix->comparisons[i].items) {
            if (item->kind == ITEM_MANIFEST || fnmatch(pattern, item->name, 0) != 0)
                continue;
            matched = true;
            if (item->changed)
                diagnostics_add(diagnostics, DIAGNOSTIC_NOTE, "%s: %s (%s)", reason, item->name,
                                item_describe_change(item));
            item_revert(item);
        }
    }
    diagnostics->split = nullptr;
    return matched;
}

bool fix_open(const struct pack_request *request, const struct build *base, struct fix *fix,
              struct diagnostics *diagnostics, struct error *error)
{
    *fix = (struct fix){.base = base, .is_loose = !request->fixed};
    fix->comparisons = calloc(base->count, sizeof *fix->comparisons);
    if (!fix->comparisons)
        return FAIL_MEMORY(error);
    if (!open_fixed_build(request, fix, diagnostics, error) ||
        !resource_mapping_open(request->resource_mapping, base, &fix->base_mapping, error) ||
        !resource_mapping_open(request->fixed_resource_mapping, &fix->fixed, &fix->fixed_mapping,
                               error))
        return false;
    for (size_t i = 0; i < base->count; i++) {
        const struct apk *apk = &base->apks[i];
        if (!comparison_open(apk, base->path, build_find_apk(&fix->fixed, apk->split),
                             fix->fixed.path, &fix->comparisons[i], error) ||
            !store_additions_keep(&fix->comparisons[i], fix->is_loose, diagnostics, error))
            return *apk->split && FAIL_IN(error, "split %s", apk->split);
        if (!resource_mapping_apply(&fix->base_mapping, &fix->comparisons[i].old_table, error) ||
            !resource_mapping_apply(&fix->fixed_mapping, &fix->comparisons[i].new_table, error))
            return false;
        if (fix->is_loose)
            revert_non_resources(&fix->comparisons[i], diagnostics);
    }
    if (!add_loose_files(request, fix, diagnostics, error))
        return false;
    for (size_t i = 0; i < request->excludes.count; i++)
        if (!exclude_entries(fix, request->excludes.texts[i], "excluded", diagnostics))
            diagnostics_add(diagnostics, DIAGNOSTIC_WARNING, "--exclude '%s' matches no entry",
                            request->excludes.texts[i]);
    for (size_t i = 0; i < COUNT_OF(build_metadata); i++)
        exclude_entries(fix, build_metadata[i], "left out, as it describes the installed APK",
                        diagnostics);
    return true;
}

static void free_loose_files(struct loose_file *files, size_t count)
{
    for (size_t i = 0; i < count; i++)
        file_unmap(&files[i].mapped_bytes);
    free(files);
}

void fix_close(struct fix *fix)
{
    for (size_t i = 0; fix->comparisons && i < fix->base->count; i++)
        comparison_close(&fix->comparisons[i]);
    free(fix->comparisons);
    free_loose_files(fix->dexes, fix->dex_count);
    free_loose_files(fix->libraries, fix->library_count);
    resource_mapping_close(&fix->base_mapping);
    resource_mapping_close(&fix->fixed_mapping);
    build_close(&fix->fixed);
}
