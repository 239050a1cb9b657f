#include "pack/resources/names.h"

#include "base/text.h"

constexpr size_t MAX_GENERATED_LENGTH = 3; /* AndResGuard assigns a, b, ..., z, a0, a1, ..., zzz */
constexpr size_t MIN_UNORDERED_COUNT = 8;  /* below this, short names alone are no evidence */

const char *resource_get_typed_name(const struct resource *resource)
{
    return strchr(resource->name, ':') + 1;
}

size_t resource_get_type_length(const struct resource *resource)
{
    return strcspn(resource_get_typed_name(resource), "/") + 1;
}

const char *resource_get_entry_name(const struct resource *resource)
{
    return resource_get_typed_name(resource) + resource_get_type_length(resource);
}

int resource_compare_names(const void *left, const void *right)
{
    return strcmp(resource_get_typed_name(left), resource_get_typed_name(right));
}

bool resource_table_sort_by_name(const struct resource_table *table, resource_array *sorted,
                                 struct error *error)
{
    FOR_EACH (resource, &table->resources)
        array_push(sorted, *resource);
    array_sort(sorted, resource_compare_names);
    return array_check(sorted, error);
}

bool resource_table_has_collapsed_names(const struct resource_table *table)
{
    FOR_EACH (resource, &table->resources)
        if (resource->is_collapsed)
            return true;
    return false;
}

/* True for "string/a" and "string/b", or "raw/r_08" and "raw/r_09". */
static bool is_successor(const struct resource *first, const struct resource *second)
{
    size_t length = strlen(first->name);
    return strlen(second->name) == length && memcmp(first->name, second->name, length - 1) == 0 &&
           first->name[length - 1] + 1 == second->name[length - 1];
}

bool resource_is_in_sequence(const struct resource_table *table, const struct resource *resource)
{
    size_t length = strlen(resource_get_entry_name(resource));
    return length == 1 || (length <= MAX_GENERATED_LENGTH && resource != table->resources.items &&
                           is_successor(resource - 1, resource));
}

/* Covers aapt2's collapsed name and AndResGuard's fixedResName, which can be any text. */
static bool mark_collapsed_names(struct resource_table *table, struct error *error)
{
    AUTO_FREE resource_array by_name = {};
    if (!resource_table_sort_by_name(table, &by_name, error))
        return false;
    for (size_t i = 0; i < by_name.count; i++) {
        const struct resource *resource = &by_name.items[i];
        resource_table_find(table, resource->id)->is_collapsed =
            text_equal(resource_get_entry_name(resource), COLLAPSED_NAME) ||
            (i && text_equal(resource[-1].name, resource->name)) ||
            (i + 1 < by_name.count && text_equal(resource[1].name, resource->name));
    }
    return true;
}

bool resource_table_classify_names(struct resource_table *table, struct error *error)
{
    struct resource *resources = table->resources.items;
    size_t count = table->resources.count, generated_count = 0;
    bool has_sequence = false, has_alphabet = false;
    for (size_t i = 0; i < count; i++) {
        const char *name = resource_get_entry_name(&resources[i]);
        bool has_successor = i + 1 < count && is_successor(&resources[i], &resources[i + 1]);
        bool has_predecessor = i && is_successor(&resources[i - 1], &resources[i]);
        resources[i].is_generated =
            strlen(name) <= MAX_GENERATED_LENGTH || has_successor || has_predecessor;
        generated_count += resources[i].is_generated;
        has_sequence |= has_successor;
        has_alphabet |= has_successor && has_predecessor && text_equal(name, "b");
    }
    /* The lower threshold allows for an obfuscator's list of names to keep. */
    table->is_obfuscated = has_alphabet && generated_count >= count / 4;
    bool may_be_obfuscated =
        table->is_obfuscated ||
        (2 * generated_count >= count && (has_sequence || count >= MIN_UNORDERED_COUNT));
    for (size_t i = 0; i < count; i++)
        resources[i].is_generated &= may_be_obfuscated;
    return mark_collapsed_names(table, error);
}
