#include "pack/inputs/store_additions.h"

#include "base/text.h"
#include "format/apk/distribution.h"
#include "format/zip/zip_writer.h"
#include "pack/resources/equivalence.h"
#include "pack/resources/insert.h"

static uint32_t get_reference(struct xml_attribute attribute)
{
    return attribute.type == RES_VALUE_REFERENCE ? attribute.data : 0;
}

struct store_additions store_additions_read(const struct apk *apk)
{
    struct store_additions additions = {};
    struct xml xml;
    struct error ignored; /* apk_open has read the same bytes */
    xml_open(buffer_span(&apk->manifest), &xml, &ignored);
    for (struct xml_element element; xml_next(&xml, &element);) {
        if (text_equal(element.name, "application"))
            additions.locale_config_id =
                get_reference(xml_find_named(&xml, &element, "localeConfig"));
        if (apk_classify_meta_data(&xml, &element) != META_DATA_STORE)
            continue;
        additions.has_store_meta_data = true;
        char name[CLASS_NAME_SIZE];
        xml_get_string(&xml, xml_find(&xml, &element, ANDROID_NAME), name, sizeof name);
        if (text_equal(name, "com.android.vending.splits"))
            additions.splits_id = get_reference(xml_find(&xml, &element, ANDROID_RESOURCE));
    }
    return additions;
}

static void revert_distribution_entries(struct comparison *comparison,
                                        struct diagnostics *diagnostics)
{
    FOR_EACH (item, &comparison->items) {
        if (!item->changed || item->kind != ITEM_JAVA_RESOURCE)
            continue;
        enum entry_class class = apk_classify_entry(item->old ? item->old : item->new);
        if (class == ENTRY_BUILD || (class == ENTRY_AMBIGUOUS && item->present))
            continue;
        if (class != ENTRY_SIGNATURE)
            diagnostics_add(diagnostics,
                            class == ENTRY_CHANNEL ? DIAGNOSTIC_NOTE : DIAGNOSTIC_WARNING,
                            "treated as a channel stamp, so each device keeps its own: %s (%s)",
                            item->name, item_describe_change(item));
        item_revert(item);
    }
}

/* Replaces comparison->new_table and the contents of `item` with the table in `bytes`. */
static bool replace_table(struct comparison *comparison, struct comparison_item *item,
                          struct span bytes, struct error *error)
{
    CLEANUP(buffer_free) struct buffer archive = {};
    struct zip_writer writer;
    struct zip zip = {};
    zip_writer_init(&writer, zip_append_to_buffer, &archive);
    resource_table_close(&comparison->new_table);
    bool ok = zip_writer_add(&writer, APK_RESOURCE_TABLE, bytes, true, error) &&
              zip_writer_finish(&writer, error) && zip_open(buffer_span(&archive), &zip, error) &&
              resource_table_open(&zip, &comparison->new_table, error);
    item->new = nullptr;
    item->loose = buffer_span(&comparison->new_table.bytes);
    zip_close(&zip);
    zip_writer_free(&writer);
    return ok;
}

/* Returns the item of the file that the base's resource `id` consists of, or nullptr. */
static struct comparison_item *find_resource_file(const struct comparison *comparison, uint32_t id)
{
    const struct resource_table *table = &comparison->old_table;
    FOR_EACH (value, &table->values) {
        char path[RESOURCE_NAME_SIZE];
        if (value->id == id && resource_table_get_file_name(table, value, path))
            return comparison_find(comparison, path);
    }
    return nullptr;
}

/* If the fix gives `id` to another resource, this does nothing and check_resources reports it. */
static bool restore_resource(struct comparison *comparison, struct comparison_item *table_item,
                             uint32_t id, struct error *error)
{
    struct comparison_item *file = find_resource_file(comparison, id);
    if (!file || !file->old || resource_table_get_name(&comparison->new_table, id))
        return true;
    const char *name = resource_table_get_name(&comparison->old_table, id);
    struct file_resource resource = {id, strrchr(name, '/') + 1, file->name};
    CLEANUP(buffer_free) struct buffer table = {};
    bool ok = resource_table_insert_xml(buffer_span(&comparison->new_table.bytes), resource, &table,
                                        error) &&
              replace_table(comparison, table_item, buffer_span(&table), error);
    if (!file->new)
        item_revert(file);
    return ok || FAIL_IN(error, "cannot keep the base's %s", name);
}

bool store_additions_keep(struct comparison *comparison, bool is_loose,
                          struct diagnostics *diagnostics, struct error *error)
{
    if (!is_loose)
        revert_distribution_entries(comparison, diagnostics);
    struct store_additions additions = store_additions_read(comparison->base);
    struct comparison_item *table_item = comparison_find(comparison, APK_RESOURCE_TABLE);
    if (!additions.has_store_meta_data || !table_item || !table_item->changed || !table_item->new)
        return true;
    if (!restore_resource(comparison, table_item, additions.splits_id, error) ||
        !restore_resource(comparison, table_item, additions.locale_config_id, error))
        return false;
    /* bundletool encodes the table again, so the bytes differ even if no resource does. */
    if (!resource_table_is_equivalent(&comparison->old_table, &comparison->new_table))
        return true;
    item_revert(table_item);
    resource_table_close(&comparison->new_table);
    return resource_table_open(&comparison->base->zip, &comparison->new_table, error);
}
