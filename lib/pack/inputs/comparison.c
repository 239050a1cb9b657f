#include "pack/inputs/comparison.h"

#include <elf.h>

#include "base/text.h"

static enum item_kind classify_name(const char *name)
{
    if (text_equal(name, APK_MANIFEST))
        return ITEM_MANIFEST;
    if (is_dex_name(name))
        return ITEM_DEX;
    if (text_equal(name, APK_RESOURCE_TABLE))
        return ITEM_RESOURCE;
    if (text_starts_with(name, ASSETS_DIRECTORY))
        return ITEM_ASSET;
    return is_library_name(name) && find_library_abi(name) ? ITEM_LIBRARY : ITEM_JAVA_RESOURCE;
}

static bool read_base_entry(const struct comparison *comparison, const struct comparison_item *item,
                            struct buffer *contents, struct error *error)
{
    return zip_extract(&comparison->base->zip, item->old, contents, error) ||
           FAIL_IN(error, "%s: in the base", comparison->base_path);
}

bool item_read(const struct comparison *comparison, const struct comparison_item *item,
               struct buffer *contents, struct error *error)
{
    if (!item->changed)
        return read_base_entry(comparison, item, contents, error);
    if (item->new)
        return zip_extract(&comparison->fixed->zip, item->new, contents, error) ||
               FAIL_IN(error, "%s: in the fix", comparison->fixed_path);
    buffer_append(contents, item->loose.data, item->loose.size);
    return buffer_check(contents, error);
}

/* Clears item->changed, which must be set, if the old and new contents are equal. */
static bool compare_contents(const struct comparison *comparison, struct comparison_item *item,
                             struct error *error)
{
    CLEANUP(buffer_free) struct buffer old = {}, new = {};
    bool ok =
        read_base_entry(comparison, item, &old, error) && item_read(comparison, item, &new, error);
    item->changed = !ok || !span_equal(buffer_span(&old), buffer_span(&new));
    return ok;
}

/* Android can open only an uncompressed resource as a file descriptor, so storing one counts as a
 * change. This excludes an APK whose manifest is stored, which was built without compression. */
static bool is_newly_stored(const struct comparison *comparison, const struct comparison_item *item)
{
    return (item->kind == ITEM_ASSET || item->kind == ITEM_RESOURCE) && item->new->stored &&
           !item->old->stored && !text_equal(item->name, APK_RESOURCE_TABLE) &&
           !zip_find(&comparison->fixed->zip, APK_MANIFEST)->stored;
}

static bool compare_entries(const struct comparison *comparison, struct comparison_item *item,
                            struct error *error)
{
    const struct zip_entry *old = item->old, *new = item->new;
    item->present = new;
    item->changed = true;
    if (!old || !new || old->size != new->size || old->crc32 != new->crc32 ||
        is_newly_stored(comparison, item))
        return true;
    struct span old_packed, new_packed;
    if (!zip_get_packed_bytes(&comparison->base->zip, old, &old_packed, error))
        return FAIL_IN(error, "%s: in the base", comparison->base_path);
    if (!zip_get_packed_bytes(&comparison->fixed->zip, new, &new_packed, error))
        return FAIL_IN(error, "%s: in the fix", comparison->fixed_path);
    item->changed = old->stored != new->stored || !span_equal(old_packed, new_packed);
    return !item->changed || compare_contents(comparison, item, error);
}

static const struct zip_entry *find_content_entry(const struct apk *apk, const char *name)
{
    const struct zip_entry *entry = apk ? zip_find(&apk->zip, name) : nullptr;
    return entry && apk_entry_is_content(entry) ? entry : nullptr;
}

/* An ELF file that the fix adds under lib/<unknown directory>/ is most likely a library with a
 * mistyped ABI, which check_libraries refuses. Any other file there is a Java resource. */
static bool classify_added_library(const struct comparison *comparison,
                                   struct comparison_item *item, struct error *error)
{
    if (item->old || item->kind != ITEM_JAVA_RESOURCE || !is_library_name(item->name))
        return true;
    CLEANUP(buffer_free) struct buffer contents = {};
    bool ok = item_read(comparison, item, &contents, error);
    if (span_starts_with(buffer_span(&contents), SPAN_OF(ELFMAG)))
        item->kind = ITEM_LIBRARY;
    return ok;
}

/* Adds an item for each content entry of `zip`. For the fixed APK, skips those of the base. */
static bool add_items(struct comparison *comparison, const struct zip *zip, struct error *error)
{
    for (size_t i = 0; i < zip->count; i++) {
        const char *name = zip->entries[i].name;
        struct comparison_item item = {
            .name = name,
            .kind = classify_name(name),
            .old = find_content_entry(comparison->base, name),
            .new = find_content_entry(comparison->fixed, name),
            .present = true,
        };
        if (&zip->entries[i] != (item.old ? item.old : item.new))
            continue;
        if (comparison->fixed && (!compare_entries(comparison, &item, error) ||
                                  !classify_added_library(comparison, &item, error)))
            return false;
        array_push(&comparison->items, item);
    }
    return array_check(&comparison->items, error);
}

static int compare_item_names(const void *a, const void *b)
{
    return strcmp(((const struct comparison_item *)a)->name,
                  ((const struct comparison_item *)b)->name);
}

/* Only the table identifies resource files: obfuscators move them out of res/, and JARs add Java
 * resources to it. */
static void mark_resource_files(const struct comparison *comparison,
                                const struct resource_table *table)
{
    FOR_EACH (value, &table->values) {
        char name[RESOURCE_NAME_SIZE];
        if (!resource_table_get_file_name(table, value, name))
            continue;
        struct comparison_item *item = comparison_find(comparison, name);
        if (item && item->kind == ITEM_JAVA_RESOURCE)
            item->kind = ITEM_RESOURCE;
    }
}

static bool open_tables(struct comparison *comparison, struct error *error)
{
    if (!resource_table_open(&comparison->base->zip, &comparison->old_table, error))
        return FAIL_IN(error, "%s: in the base", comparison->base_path);
    if (!resource_table_open(&comparison->fixed->zip, &comparison->new_table, error))
        return FAIL_IN(error, "%s: in the fix", comparison->fixed_path);
    mark_resource_files(comparison, &comparison->old_table);
    mark_resource_files(comparison, &comparison->new_table);
    return true;
}

/* A code-only fix must not fail on a table that an app protector has corrupted. In that case
 * every file under res/ counts as a Java resource, so that a code archive includes all of them. */
static void classify_unchanged_files(const struct comparison *comparison)
{
    struct resource_table table;
    if (resource_table_open(&comparison->base->zip, &table, &(struct error){}))
        mark_resource_files(comparison, &table);
    resource_table_close(&table);
}

bool comparison_open(const struct apk *base, const char *base_path, const struct apk *fixed,
                     const char *fixed_path, struct comparison *comparison, struct error *error)
{
    *comparison = (struct comparison){
        .base = base, .fixed = fixed, .base_path = base_path, .fixed_path = fixed_path};
    if (!add_items(comparison, &base->zip, error) ||
        (fixed && !add_items(comparison, &fixed->zip, error)))
        return false;
    array_sort(&comparison->items, compare_item_names);
    FOR_EACH (item, &comparison->items)
        if (item->changed && item->kind != ITEM_DEX && item->kind != ITEM_LIBRARY)
            return open_tables(comparison, error);
    classify_unchanged_files(comparison);
    return true;
}

void comparison_close(struct comparison *comparison)
{
    array_free(&comparison->items);
    resource_table_close(&comparison->old_table);
    resource_table_close(&comparison->new_table);
}

struct comparison_item *comparison_find(const struct comparison *comparison, const char *name)
{
    return array_find(&comparison->items, &(struct comparison_item){.name = name},
                      compare_item_names);
}

struct comparison_item *comparison_find_dex(const struct comparison *comparison, size_t number)
{
    char name[DEX_ENTRY_NAME_SIZE];
    return comparison_find(comparison, format_dex_entry_name(number, name));
}

bool comparison_has_changes(const struct comparison *comparison, enum item_kind kind)
{
    FOR_EACH (item, &comparison->items)
        if (item->changed && item->kind == kind)
            return true;
    return false;
}

bool comparison_put_library(struct comparison *comparison, const char *name, struct span contents,
                            struct error *error)
{
    struct comparison_item loose = {
        .name = name,
        .kind = ITEM_LIBRARY,
        .loose = contents,
        .changed = true,
        .present = true,
    };
    struct comparison_item *item = comparison_find(comparison, name);
    if (item) {
        loose.old = item->old;
        *item = loose;
        return !item->old || compare_contents(comparison, item, error);
    }
    array_push(&comparison->items, loose);
    array_sort(&comparison->items, compare_item_names);
    return array_check(&comparison->items, error);
}

void item_revert(struct comparison_item *item)
{
    item->changed = false;
    item->present = item->old;
}

const char *item_describe_change(const struct comparison_item *item)
{
    if (!item->old)
        return "added";
    return item->present ? "changed" : "removed";
}
