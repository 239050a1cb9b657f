/* Checks that the patched app has every file that its resource table names. */
#include "base/text.h"
#include "pack/checks/checks.h"

static bool has_removed_value(const struct resource_table *old, const struct resource_table *new)
{
    FOR_EACH (value, &old->values)
        if (!resource_table_find_value(new, value))
            return true;
    return false;
}

/* Whether --exclude or --res omits the file `name`. A file that a complete fixed APK names but
 * lacks is not reported. */
static bool is_file_missing(const struct comparison *comparison, const char *name,
                            bool in_new_table, bool is_loose)
{
    const struct comparison_item *item = comparison_find(comparison, name);
    if (!item)
        return is_loose && text_starts_with(name, RESOURCES_DIRECTORY);
    return !item->present && (is_loose || item->new || !in_new_table);
}

static void check_files(const struct comparison *comparison, bool uses_new_table, bool is_loose,
                        struct diagnostics *diagnostics)
{
    const struct resource_table *table =
        uses_new_table ? &comparison->new_table : &comparison->old_table;
    FOR_EACH (value, &table->values) {
        char name[RESOURCE_NAME_SIZE];
        if (resource_table_get_file_name(table, value, name) &&
            is_file_missing(comparison, name, uses_new_table, is_loose))
            diagnostics_add(diagnostics, REFUSAL_RESOURCE_FILES,
                            "the resource table names %s, which the patched app would lack", name);
    }
}

bool check_resources(struct comparison *comparison, bool is_loose, struct diagnostics *diagnostics,
                     struct error *error)
{
    const struct resource_table *old = &comparison->old_table, *new = &comparison->new_table;
    const struct comparison_item *table = comparison_find(comparison, APK_RESOURCE_TABLE);
    bool table_changes = table && table->changed;
    comparison->removes_resources = table_changes && has_removed_value(old, new);
    FOR_EACH (item, &comparison->items)
        comparison->removes_resources |= item->kind == ITEM_ASSET && item->old && !item->present;

    bool same_tables = span_equal(buffer_span(&old->bytes), buffer_span(&new->bytes));
    if (comparison_has_changes(comparison, ITEM_RESOURCE))
        check_files(comparison, table_changes || same_tables, is_loose, diagnostics);
    /* Even with the table excluded, the fix's code and layouts hold the new ids. */
    return (same_tables && !comparison_has_changes(comparison, ITEM_RESOURCE)) ||
           check_resource_ids(comparison, diagnostics, error);
}
