/* Changed dex files precede the base on the class path. If that would not give the classes and Java
 * resources of the fixed APK, one complete code archive replaces the base instead. */
#include "pack/checks/checks.h"

static void require_code_archive(struct comparison *comparison, struct diagnostics *diagnostics,
                                 const char *subject, const char *change)
{
    if (!comparison->needs_code_archive)
        diagnostics_add(diagnostics, DIAGNOSTIC_NOTE,
                        "devices will stage all of the code as one archive, because %s is %s",
                        subject, change);
    comparison->needs_code_archive = true;
}

/* ART loads classes.dex, classes2.dex and so on, and stops at the first that is missing. */
static void check_numbering(struct comparison *comparison, struct diagnostics *diagnostics)
{
    size_t old_count = 0, new_count = 0;
    FOR_EACH (item, &comparison->items) {
        old_count += item->kind == ITEM_DEX && item->old;
        new_count += item->kind == ITEM_DEX && item->present;
    }
    for (size_t number = 1; number <= max_size(old_count, new_count); number++) {
        const struct comparison_item *item = comparison_find_dex(comparison, number);
        if (!item || (number <= old_count && !item->old) || (number <= new_count && !item->present))
            require_code_archive(comparison, diagnostics, "a dex file", "numbered out of sequence");
    }
}

static bool add_patched_dex(const struct comparison *comparison, const struct comparison_item *item,
                            struct classes *classes, struct error *error)
{
    if (!item->changed)
        return classes_add_entry(classes, comparison->base_path, &comparison->base->zip, item->old,
                                 error);
    CLEANUP(buffer_free) struct buffer contents = {};
    return item_read(comparison, item, &contents, error) &&
           (classes_add(classes, item->name, &contents, true, error) ||
            FAIL_IN(error, "%s: in the fix", comparison->fixed_path));
}

/* Fills `replaced` with the base's versions of the changed dex files, and `patched` with the new
 * class path up to its last changed file. */
static bool read_classes(const struct comparison *comparison, struct classes *replaced,
                         struct classes *patched, struct error *error)
{
    size_t last_changed = 0;
    for (size_t number = 1; comparison_find_dex(comparison, number); number++)
        if (comparison_find_dex(comparison, number)->changed)
            last_changed = number;
    for (size_t number = 1; number <= last_changed; number++) {
        const struct comparison_item *item = comparison_find_dex(comparison, number);
        if (item->changed && item->old &&
            !classes_add_entry(replaced, comparison->base_path, &comparison->base->zip, item->old,
                               error))
            return false;
        if (item->present && !add_patched_dex(comparison, item, patched, error))
            return false;
    }
    classes_sort(replaced);
    classes_sort(patched);
    return true;
}

static bool compare_classes(struct comparison *comparison, const struct classes *replaced,
                            const struct classes *patched, struct diagnostics *diagnostics,
                            struct error *error)
{
    char name[CLASS_NAME_SIZE];
    FOR_EACH (old, &replaced->entries) {
        const struct class_entry *new = classes_find(patched, old->descriptor);
        if (!new || !new->file->is_fix)
            require_code_archive(comparison, diagnostics,
                                 descriptor_format_name(old->descriptor, name), "removed");
        if (is_loader_class(old->descriptor) && !check_loader_class(old, new, diagnostics, error))
            return false;
    }
    FOR_EACH (new, &patched->entries) {
        if (new->file->is_fix && !classes_find(patched, new->descriptor)->file->is_fix)
            require_code_archive(comparison, diagnostics,
                                 descriptor_format_name(new->descriptor, name), "defined twice");
    }
    return true;
}

bool check_code(struct comparison *comparison, struct diagnostics *diagnostics, struct error *error)
{
    FOR_EACH (item, &comparison->items)
        if (item->changed && item->kind == ITEM_JAVA_RESOURCE)
            require_code_archive(comparison, diagnostics, item->name, item_describe_change(item));
    if (!comparison_has_changes(comparison, ITEM_DEX))
        return true;
    check_numbering(comparison, diagnostics);
    CLEANUP(classes_free) struct classes replaced = {}, patched = {};
    return read_classes(comparison, &replaced, &patched, error) &&
           compare_classes(comparison, &replaced, &patched, diagnostics, error);
}
