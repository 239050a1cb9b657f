/* Checks that the base contains the loader of client/android, and that the loader can apply the
 * fix. */
#include "base/text.h"
#include "pack/checks/checks.h"
#include "pack/classes/compare.h"

#define LOADER_PACKAGE "Lorg/patchd/"
#define LOADER_LIBRARY "/libpatchd_jni.so"
#define LOADER_APPLICATION "org.patchd.PatchdApplication"
#define LOADER_FACTORY "org.patchd.PatchdFactory"
#define LOADED_BEFORE_PATCH                                                                        \
    "it is loaded before the switch to the patch, so only an app update changes it"

constexpr int FIRST_FACTORY_SDK = 29;

bool check_loader_missing(const struct apk *base, const struct pack_request *request,
                          struct diagnostics *diagnostics)
{
    if (text_equal(base->application_class, LOADER_APPLICATION))
        return false;
    if (!text_equal(base->component_factory, LOADER_FACTORY)) {
        diagnostics_add(diagnostics, DIAGNOSTIC_WARNING,
                        "the base has no loader: its manifest names neither " LOADER_FACTORY
                        " nor " LOADER_APPLICATION ", so the patch will be staged, but not run");
        return true;
    }
    if (max_size(base->min_sdk, request->min_sdk) < FIRST_FACTORY_SDK)
        diagnostics_add(diagnostics, DIAGNOSTIC_WARNING,
                        "the base has no loader below API %d, where it takes " LOADER_APPLICATION
                        ", so those devices will not run the patch",
                        FIRST_FACTORY_SDK);
    return request->max_sdk && request->max_sdk < FIRST_FACTORY_SDK;
}

void check_loadable(const struct fix *fix, const struct comparison *comparison,
                    struct diagnostics *diagnostics)
{
    const char *split = comparison->base->split;
    bool isolated =
        fix->base->apks->isolated_splits && *split && !text_starts_with(split, "config.");
    FOR_EACH (item, &comparison->items) {
        if (!item->changed || item->kind == ITEM_MANIFEST)
            continue;
        if (isolated)
            diagnostics_add(
                diagnostics, REFUSAL_ISOLATED_SPLITS,
                "%s is %s, and the loader cannot patch a split under android:isolatedSplits",
                item->name, item_describe_change(item));
        else if (item->old && item->kind == ITEM_LIBRARY &&
                 text_ends_with(item->name, LOADER_LIBRARY))
            diagnostics_add(diagnostics, REFUSAL_LOADER, "%s is %s: " LOADED_BEFORE_PATCH,
                            item->name, item_describe_change(item));
    }
}

bool is_loader_class(const char *descriptor)
{
    return text_starts_with(descriptor, LOADER_PACKAGE);
}

bool check_loader_class(const struct class_entry *old, const struct class_entry *new,
                        struct diagnostics *diagnostics, struct error *error)
{
    bool same = false;
    if (new && !class_compare(old, new, &same, error))
        return false;
    char name[CLASS_NAME_SIZE];
    if (!same)
        diagnostics_add(diagnostics, REFUSAL_LOADER, "the class %s is %s: " LOADED_BEFORE_PATCH,
                        descriptor_format_name(old->descriptor, name), new ? "changed" : "removed");
    return true;
}
