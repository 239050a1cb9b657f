/* Finds resource ids that moved. Resources are matched by name where the names identify them, and
 * by contents where an obfuscator has collapsed the names or assigned them in id order. */
#include <inttypes.h>

#include "base/text.h"
#include "pack/checks/checks.h"
#include "pack/hash.h"
#include "pack/resources/digest.h"
#include "pack/resources/names.h"

enum digest_kind { DIGEST_MASKED, DIGEST_EXACT, DIGEST_KIND_COUNT };

struct contents {
    uint64_t digests[DIGEST_KIND_COUNT];
    size_t first_reference, reference_count;
    /* Only for the base: what the references to this id became in otherwise equal resources. */
    bool is_referenced_unchanged;
    uint32_t referenced_as;
};

struct digest_key {
    uint64_t digest;
    uint32_t id;
};

struct table_index {
    const struct resource_table *table;
    resource_array by_name;    /* only for the fix */
    struct contents *contents; /* parallel to table->resources; nullptr if all names are reliable */
    resource_id_array references;
    /* Sorted by digest: every resource of the base, or the changed ones of the fix. */
    ARRAY_OF(struct digest_key) by_digest[DIGEST_KIND_COUNT];
    uint64_t id_set_hashes[UINT8_MAX + 1]; /* by type id */
};

static bool is_anonymous(const struct resource *resource)
{
    return resource && (resource->is_collapsed || resource->is_generated);
}

static bool has_anonymous_names(const struct resource_table *table)
{
    FOR_EACH (resource, &table->resources)
        if (is_anonymous(resource))
            return true;
    return false;
}

static struct contents *find_contents(const struct table_index *index, uint32_t id)
{
    const struct resource *resource = resource_table_find(index->table, id);
    return resource ? &index->contents[resource - index->table->resources.items] : nullptr;
}

static bool hash_contents(struct table_index *index, const struct zip *zip, struct error *error)
{
    const struct resource_table *table = index->table;
    index->contents = calloc(table->resources.count + 1, sizeof *index->contents);
    if (!index->contents)
        return FAIL_MEMORY(error);
    size_t next_value = 0, value_count = table->values.count;
    for (size_t i = 0; i < table->resources.count; i++) {
        const struct resource *resource = &table->resources.items[i];
        uint64_t type_hash = hash_add_bytes(0, resource_get_typed_name(resource),
                                            resource_get_type_length(resource));
        struct resource_digest digest = {type_hash, type_hash};
        size_t first_reference = index->references.count;
        for (; next_value < value_count; next_value++) {
            const struct resource_value *value = &table->values.items[next_value];
            if (value->id != resource->id)
                break;
            if (!resource_digest_add(&digest, zip, table, value, &index->references, error))
                return false;
        }
        index->contents[i] = (struct contents){
            .digests = {[DIGEST_MASKED] = digest.masked, [DIGEST_EXACT] = digest.exact},
            .first_reference = first_reference,
            .reference_count = index->references.count - first_reference,
        };
        index->id_set_hashes[resource->id >> 16 & 0xFF] += hash_add_number(0, resource->id);
    }
    return true;
}

static int compare_digests(const void *left, const void *right)
{
    return COMPARE_NUMBERS(((const struct digest_key *)left)->digest,
                           ((const struct digest_key *)right)->digest);
}

static bool has_digest(const struct contents *contents, enum digest_kind kind, uint64_t digest)
{
    return contents && contents->digests[kind] == digest;
}

/* Omits each resource that has the same contents at the same id in `excluded`, if that is given. */
static bool sort_digests(struct table_index *index, const struct table_index *excluded,
                         struct error *error)
{
    for (enum digest_kind kind = 0; kind < DIGEST_KIND_COUNT; kind++) {
        for (size_t i = 0; i < index->table->resources.count; i++) {
            struct digest_key key = {index->contents[i].digests[kind],
                                     index->table->resources.items[i].id};
            if (!excluded || !has_digest(find_contents(excluded, key.id), kind, key.digest))
                array_push(&index->by_digest[kind], key);
        }
        array_sort(&index->by_digest[kind], compare_digests);
        if (!array_check(&index->by_digest[kind], error))
            return false;
    }
    return true;
}

static const struct digest_key *find_digest(const struct table_index *index, enum digest_kind kind,
                                            uint64_t digest)
{
    return array_find(&index->by_digest[kind], &(struct digest_key){.digest = digest},
                      compare_digests);
}

/* Whether no other resource of the base has the same contents as `id`. */
static bool is_unique(const struct table_index *old, enum digest_kind kind, uint32_t id)
{
    const struct digest_key *key = find_digest(old, kind, find_contents(old, id)->digests[kind]);
    size_t index = (size_t)(key - old->by_digest[kind].items);
    return (!index || key[-1].digest != key->digest) &&
           (index + 1 == old->table->resources.count || key[1].digest != key->digest);
}

/* Pairs the references of resources that are otherwise equal, such as a layout's view ids. */
static void pair_references(const struct table_index *old, const struct table_index *new)
{
    for (size_t i = 0; i < old->table->resources.count; i++) {
        const struct contents *before = &old->contents[i];
        const struct contents *after = find_contents(new, old->table->resources.items[i].id);
        if (!has_digest(after, DIGEST_MASKED, before->digests[DIGEST_MASKED]) ||
            after->reference_count != before->reference_count)
            continue;
        for (size_t j = 0; j < before->reference_count; j++) {
            uint32_t old_id = old->references.items[before->first_reference + j];
            uint32_t new_id = new->references.items[after->first_reference + j];
            struct contents *target = find_contents(old, old_id);
            if (target && old_id == new_id)
                target->is_referenced_unchanged = true;
            else if (target)
                target->referenced_as = new_id;
        }
    }
}

static bool is_unique_and_unchanged(const struct table_index *old, const struct table_index *new,
                                    uint32_t id)
{
    const struct contents *before = find_contents(old, id);
    return before && is_unique(old, DIGEST_MASKED, id) &&
           has_digest(find_contents(new, id), DIGEST_MASKED, before->digests[DIGEST_MASKED]);
}

/* Returns the id that the contents of the base's `id` moved to, or 0 if nothing shows a move. */
static uint32_t find_moved_contents(const struct table_index *old, const struct table_index *new,
                                    uint32_t id)
{
    const struct contents *before = find_contents(old, id), *after = find_contents(new, id);
    uint8_t type = (uint8_t)(id >> 16);
    /* Contents that several resources share are evidence only if ids were added or removed. */
    bool may_be_shifted = after && old->id_set_hashes[type] != new->id_set_hashes[type];
    for (enum digest_kind kind = 0; kind < DIGEST_KIND_COUNT; kind++) {
        const struct digest_key *match = find_digest(new, kind, before->digests[kind]);
        if (!match || has_digest(after, kind, before->digests[kind]))
            continue;
        /* An appended resource may repeat an old value; an insertion would shift id + 1 too. */
        bool is_appended =
            !find_contents(old, match->id) && is_unique_and_unchanged(old, new, id + 1);
        if (!is_appended && (may_be_shifted || is_unique(old, kind, id)))
            return match->id;
    }
    bool is_renumbered = may_be_shifted && !before->is_referenced_unchanged &&
                         has_digest(find_contents(new, before->referenced_as), DIGEST_MASKED,
                                    before->digests[DIGEST_MASKED]);
    return is_renumbered ? before->referenced_as : 0;
}

static bool is_obfuscated(const struct table_index *index, const struct resource *resource)
{
    return resource->is_generated && index->table->is_obfuscated;
}

/* `successor` has the id of `resource` in the fix, or is nullptr. */
static bool are_names_comparable(const struct table_index *old, const struct table_index *new,
                                 const struct resource *resource, const struct resource *successor)
{
    if (resource->is_collapsed || (successor && successor->is_collapsed))
        return false;
    if (!is_obfuscated(old, resource))
        return !successor || !is_obfuscated(new, successor);
    /* For a resource without unique contents, a name that the obfuscator kept is the only
     * evidence. */
    return successor && is_obfuscated(new, successor) &&
           !is_unique(old, DIGEST_EXACT, resource->id);
}

/* A resource may be removed, as long as no other takes its id. Returns whether the id moved. */
static bool check_resource_id(const struct table_index *old, const struct table_index *new,
                              const struct resource *resource, struct diagnostics *diagnostics)
{
    const char *name = resource_get_typed_name(resource);
    const struct resource *successor = resource_table_find(new->table, resource->id);
    const char *successor_name = successor ? resource_get_typed_name(successor) : "";
    bool is_reassigned =
        successor && strncmp(name, successor_name, resource_get_type_length(resource)) != 0;
    uint32_t new_id = 0;
    if (are_names_comparable(old, new, resource, successor) && !text_equal(name, successor_name)) {
        const struct resource *match = array_find(&new->by_name, resource, resource_compare_names);
        new_id = match ? match->id : 0;
        is_reassigned = successor;
    }
    if (!new_id && (is_anonymous(resource) || is_anonymous(successor)))
        new_id = find_moved_contents(old, new, resource->id);
    if (new_id)
        diagnostics_add(diagnostics, REFUSAL_RESOURCE_IDS,
                        "the resource id of %s moved from 0x%08" PRIx32 " to 0x%08" PRIx32, name,
                        resource->id, new_id);
    else if (is_reassigned)
        diagnostics_add(diagnostics, REFUSAL_RESOURCE_IDS,
                        "the resource id 0x%08" PRIx32 " moved from %s to %s", resource->id, name,
                        successor_name);
    return new_id || is_reassigned;
}

static bool index_contents(const struct comparison *comparison, struct table_index *old,
                           struct table_index *new, struct error *error)
{
    if (!hash_contents(old, &comparison->base->zip, error))
        return FAIL_IN(error, "%s: in the base", comparison->base_path);
    if (!hash_contents(new, &comparison->fixed->zip, error))
        return FAIL_IN(error, "%s: in the fix", comparison->fixed_path);
    pair_references(old, new);
    return sort_digests(old, nullptr, error) && sort_digests(new, old, error);
}

static void free_index(struct table_index *index)
{
    array_free(&index->by_name);
    free(index->contents);
    array_free(&index->references);
    for (enum digest_kind kind = 0; kind < DIGEST_KIND_COUNT; kind++)
        array_free(&index->by_digest[kind]);
}

bool check_resource_ids(const struct comparison *comparison, struct diagnostics *diagnostics,
                        struct error *error)
{
    struct table_index old = {.table = &comparison->old_table};
    struct table_index new = {.table = &comparison->new_table};
    bool needs_contents = has_anonymous_names(old.table) || has_anonymous_names(new.table);
    bool ok = resource_table_sort_by_name(new.table, &new.by_name, error) &&
              (!needs_contents || index_contents(comparison, &old, &new, error));
    bool has_moved = false;
    FOR_EACH (resource, &old.table->resources)
        has_moved |= ok && check_resource_id(&old, &new, resource, diagnostics);
    free_index(&old);
    free_index(&new);
    if (!ok)
        return false;
    if (has_moved)
        diagnostics_add(
            diagnostics, DIAGNOSTIC_NOTE,
            "the installed manifest, notifications and widgets keep the old ids: build the "
            "fix with aapt2's --stable-ids, from `patchctl stable-ids`");
    bool is_collapsed = resource_table_has_collapsed_names(old.table) ||
                        resource_table_has_collapsed_names(new.table);
    if (is_collapsed || old.table->is_obfuscated || new.table->is_obfuscated ||
        (has_moved && needs_contents))
        diagnostics_add(
            diagnostics, DIAGNOSTIC_WARNING,
            "the resource names are %s, so resources were matched by their contents: for "
            "an exact check, give --resource-mapping and --fixed-resource-mapping",
            is_collapsed ? "collapsed" : "obfuscated");
    return true;
}
