/* A device runs one patch, so each must contain the changes of the one before. A change is reverted
 * if a method, class, resource value or file differs from the base's in the previous patch, and
 * equals the base's in the new one. Absence counts as a state. */
#include <inttypes.h>
#include <libdeflate.h>

#include "base/file.h"
#include "base/text.h"
#include "format/dex/access.h"
#include "pack/checks/checks.h"
#include "pack/checks/patched_app.h"
#include "pack/classes/compare.h"
#include "pack/hash.h"
#include "pack/resources/digest.h"
#include "pack/resources/names.h"

#define TINKER_TEST_ASSET "assets/only_use_to_test_tinker_resource.txt"

enum version { VERSION_BASE, VERSION_PREVIOUS, VERSION_NEW, VERSION_COUNT };

/* The digest of something that a version lacks. */
constexpr uint64_t ABSENT = 0;

struct versions {
    struct patched_app apps[VERSION_COUNT];
    uint64_t previous_number;
    struct diagnostics *diagnostics;
};

static bool is_reverted(const uint64_t digests[VERSION_COUNT])
{
    return digests[VERSION_PREVIOUS] != digests[VERSION_BASE] &&
           digests[VERSION_NEW] == digests[VERSION_BASE];
}

static void report_if_reverted(const struct versions *versions, enum diagnostic_kind kind,
                               const uint64_t digests[VERSION_COUNT], const char *name)
{
    if (is_reverted(digests))
        diagnostics_add(versions->diagnostics, kind,
                        "patch %" PRIu64 " %s %s, and this patch does not",
                        versions->previous_number,
                        digests[VERSION_BASE] == ABSENT       ? "adds"
                        : digests[VERSION_PREVIOUS] == ABSENT ? "removes"
                                                              : "changes",
                        name);
}

/* ---- Code ---- */

struct method_state {
    char name[CLASS_NAME_SIZE];
    uint64_t digest;
    uint32_t flags;
};

typedef ARRAY_OF(struct method_state) method_array;

static int compare_method_names(const void *left, const void *right)
{
    return strcmp(((const struct method_state *)left)->name,
                  ((const struct method_state *)right)->name);
}

static bool list_methods(const struct class_entry *class, method_array *methods,
                         struct error *error)
{
    for (struct dex_members members = class_get_members(class); dex_next_member(&members);) {
        if (members.list < DEX_DIRECT_METHODS)
            continue;
        struct method_state method = {.flags = members.access_flags};
        member_format_name((struct member){&class->file->dex, DEX_METHOD_IDS, members.index},
                           method.name);
        if (!class_hash_item(class, DEX_CODE, members.code_offset, &method.digest, error))
            return false;
        method.digest = hash_add_number(method.digest, method.flags);
        array_push(methods, method);
    }
    array_sort(methods, compare_method_names);
    return array_check(methods, error);
}

static uint64_t find_method_digest(const method_array *methods, const struct method_state *key)
{
    const struct method_state *method = array_find(methods, key, compare_method_names);
    return method ? method->digest : ABSENT;
}

static void format_target_name(const Patchd__Member *target, char name[CLASS_NAME_SIZE])
{
    descriptor_format_name(target->owner, name);
    text_append(name, CLASS_NAME_SIZE, ".%s%s", target->name, target->type);
}

static bool has_instant_replacement(const struct patched_app *app, const char *method_name)
{
    for (size_t i = 0; app->instant_plan && i < app->instant_plan->n_replacements; i++) {
        const Patchd__Member *target = app->instant_plan->replacements[i]->target;
        char name[CLASS_NAME_SIZE] = "";
        if (target)
            format_target_name(target, name);
        if (text_equal(name, method_name))
            return true;
    }
    return false;
}

static void check_method(const struct versions *versions, const method_array methods[VERSION_COUNT],
                         const struct method_state *method)
{
    uint64_t digests[VERSION_COUNT];
    for (enum version version = 0; version < VERSION_COUNT; version++) {
        digests[version] = find_method_digest(&methods[version], method);
        if (has_instant_replacement(&versions->apps[version], method->name))
            digests[version] = hash_add_number(digests[version], version);
    }
    /* A direct method's presence has an effect only through its callers, which are checked. */
    bool is_added_or_removed =
        digests[VERSION_BASE] == ABSENT || digests[VERSION_PREVIOUS] == ABSENT;
    bool is_helper =
        method->flags & (ACCESS_DIRECT | ACCESS_SYNTHETIC) && !strstr(method->name, ".<clinit>");
    if (!is_added_or_removed || !is_helper)
        report_if_reverted(versions, REFUSAL_PREVIOUS, digests, method->name);
}

/* Covers the flags, the supertypes, and the fields with their initial values. */
static bool hash_declaration(const struct class_entry *class, uint64_t *digest, struct error *error)
{
    struct dex_class definition = class_get_definition(class);
    if (!class_hash_item(class, DEX_ENCODED_ARRAYS, definition.static_values_offset, digest, error))
        return false;
    *digest = hash_add_number(*digest, definition.access_flags);
    const char *supertype;
    for (uint32_t i = 0; (supertype = class_get_supertype(class, i)); i++)
        *digest = hash_add_text(*digest, supertype);
    for (struct dex_members members = class_get_members(class);
         dex_next_member(&members) && members.list < DEX_DIRECT_METHODS;) {
        char name[CLASS_NAME_SIZE];
        member_format_name((struct member){&class->file->dex, DEX_FIELD_IDS, members.index}, name);
        *digest = hash_add_text(hash_add_number(*digest, members.access_flags), name);
    }
    return true;
}

static bool is_instant_target(const struct patched_app *app, const char *descriptor)
{
    for (size_t i = 0; app->instant_plan && i < app->instant_plan->n_replacements; i++) {
        const Patchd__Member *target = app->instant_plan->replacements[i]->target;
        if (target && text_equal(target->owner, descriptor))
            return true;
    }
    return false;
}

/* A class that the base lacks has an effect only through the classes of the base that use it. */
static bool check_class(const struct versions *versions, const struct class_entry *base,
                        struct error *error)
{
    const struct class_entry *classes[VERSION_COUNT];
    for (enum version version = 0; version < VERSION_COUNT; version++)
        classes[version] = classes_find(&versions->apps[version].classes, base->descriptor);
    const struct class_entry *previous = classes[VERSION_PREVIOUS];
    bool is_unchanged = previous && !previous->file->is_fix;
    if (previous && !is_unchanged && !class_compare(base, previous, &is_unchanged, error))
        return false;
    if (base != classes[VERSION_BASE] || !classes[VERSION_NEW] ||
        (is_unchanged && !is_instant_target(&versions->apps[VERSION_PREVIOUS], base->descriptor)))
        return true;

    method_array methods[VERSION_COUNT] = {};
    uint64_t digests[VERSION_COUNT] = {ABSENT};
    bool ok = true;
    for (enum version version = 0; ok && version < VERSION_COUNT; version++)
        ok = !classes[version] || (list_methods(classes[version], &methods[version], error) &&
                                   hash_declaration(classes[version], &digests[version], error));
    char name[CLASS_NAME_SIZE], subject[2 * CLASS_NAME_SIZE];
    text_format(subject, sizeof subject, "the %s %s",
                previous ? "declaration or fields of" : "class",
                descriptor_format_name(base->descriptor, name));
    if (ok && (previous || !(class_get_definition(base).access_flags & ACCESS_SYNTHETIC)))
        report_if_reverted(versions, REFUSAL_PREVIOUS, digests, subject);
    for (enum version version = 0; ok && previous && version < VERSION_NEW; version++) {
        FOR_EACH (method, &methods[version]) {
            if (version == VERSION_BASE ||
                find_method_digest(&methods[VERSION_BASE], method) == ABSENT)
                check_method(versions, methods, method);
        }
    }
    for (enum version version = 0; version < VERSION_COUNT; version++)
        array_free(&methods[version]);
    return ok;
}

static bool check_classes(const struct versions *versions, struct error *error)
{
    const struct classes *base = &versions->apps[VERSION_BASE].classes;
    FOR_EACH (class, &base->entries)
        if (!check_class(versions, class, error))
            return false;
    /* Reflection may be the only user of an added class. */
    FOR_EACH (class, &versions->apps[VERSION_PREVIOUS].classes.entries) {
        const char *descriptor = class->descriptor;
        char name[CLASS_NAME_SIZE];
        if (!strchr(descriptor, '$') && !classes_find(base, descriptor) &&
            !classes_find(&versions->apps[VERSION_NEW].classes, descriptor))
            report_if_reverted(versions, DIAGNOSTIC_WARNING, (uint64_t[]){ABSENT, 1, ABSENT},
                               descriptor_format_name(descriptor, name));
    }
    return true;
}

/* ---- Files ---- */

static uint64_t hash_file(const struct patched_app *app, const struct apk *apk, const char *name)
{
    FOR_EACH (file, &app->files)
        if (file->role == PATCHD__ROLE__ROLE_LIBRARY &&
            text_equal(staged_file_get_library_name(file), name))
            return hash_add_number(libdeflate_crc32(0, file->bytes.data, file->bytes.size),
                                   file->bytes.size);
    Patchd__Role role = text_starts_with(name, ASSETS_DIRECTORY) ? PATCHD__ROLE__ROLE_RESOURCES
                                                                 : PATCHD__ROLE__ROLE_CODE;
    const struct zip_entry *entry = zip_find(patched_app_get_archive(app, apk, role), name);
    /* A code archive omits libraries, and may omit files under res/, without removing them. */
    if (!entry && (is_library_name(name) || text_starts_with(name, RESOURCES_DIRECTORY)))
        entry = zip_find(&apk->zip, name);
    return entry ? hash_add_number(entry->crc32, entry->size) : ABSENT;
}

static void check_file(const struct versions *versions, const struct apk *apk, const char *name)
{
    uint64_t digests[VERSION_COUNT];
    for (enum version version = 0; version < VERSION_COUNT; version++)
        digests[version] = hash_file(&versions->apps[version], apk, name);
    if (!text_equal(name, TINKER_TEST_ASSET))
        report_if_reverted(versions, REFUSAL_PREVIOUS, digests, name);
}

static bool check_files(const struct versions *versions, const struct apk *apk, struct error *error)
{
    const struct patched_app *previous = &versions->apps[VERSION_PREVIOUS];
    struct comparison base;
    bool ok = comparison_open(apk, previous->base->path, nullptr, nullptr, &base, error);
    FOR_EACH (item, &base.items)
        if (item->kind == ITEM_ASSET || item->kind == ITEM_LIBRARY ||
            item->kind == ITEM_JAVA_RESOURCE)
            check_file(versions, apk, item->name);
    comparison_close(&base);

    FOR_EACH (file, &previous->files) {
        if (!text_equal(file->output->split, apk->split))
            continue;
        if (file->role == PATCHD__ROLE__ROLE_LIBRARY &&
            !zip_find(&apk->zip, staged_file_get_library_name(file)))
            check_file(versions, apk, staged_file_get_library_name(file));
        for (size_t j = 0; j < file->zip.count; j++) {
            const char *name = file->zip.entries[j].name;
            if (!zip_find(&apk->zip, name) && !is_dex_name(name) &&
                (file->role == PATCHD__ROLE__ROLE_CODE || text_starts_with(name, ASSETS_DIRECTORY)))
                check_file(versions, apk, name);
        }
    }
    return ok;
}

/* ---- Resources ---- */

struct resource_versions {
    const struct zip *zips[VERSION_COUNT];
    struct resource_table tables[VERSION_COUNT];
    uint32_t last_reported_id;
};

static bool check_value(const struct versions *versions, struct resource_versions *resources,
                        const struct resource_table *table, const struct resource_value *key,
                        struct error *error)
{
    uint64_t digests[VERSION_COUNT];
    AUTO_FREE resource_id_array references = {};
    bool ok = true;
    for (enum version version = 0; ok && version < VERSION_COUNT; version++) {
        const struct resource_value *value =
            resource_table_find_value(&resources->tables[version], key);
        struct resource_digest digest = {.exact = ABSENT};
        ok = !value || resource_digest_add(&digest, resources->zips[version],
                                           &resources->tables[version], value, &references, error);
        digests[version] = digest.exact;
    }
    if (ok && is_reverted(digests) && resources->last_reported_id != key->id) {
        char name[RESOURCE_NAME_SIZE];
        text_format(name, sizeof name, "a value of %s (0x%08" PRIx32 ")",
                    resource_get_typed_name(resource_table_find(table, key->id)), key->id);
        report_if_reverted(versions, REFUSAL_PREVIOUS, digests, name);
        resources->last_reported_id = key->id;
    }
    return ok;
}

static bool check_resource_values(const struct versions *versions, const struct apk *apk,
                                  struct error *error)
{
    struct resource_versions resources = {};
    for (enum version version = 0; version < VERSION_COUNT; version++)
        resources.zips[version] =
            patched_app_get_archive(&versions->apps[version], apk, PATCHD__ROLE__ROLE_RESOURCES);
    if (resources.zips[VERSION_PREVIOUS] == &apk->zip)
        return true;
    bool ok = true;
    for (enum version version = 0; ok && version < VERSION_COUNT; version++)
        ok = resource_table_open(resources.zips[version], &resources.tables[version], error);
    for (enum version version = 0; ok && version < VERSION_NEW; version++) {
        const struct resource_table *table = &resources.tables[version];
        for (size_t i = 0; ok && i < table->values.count; i++) {
            const struct resource_value *value = &table->values.items[i];
            if (version == VERSION_BASE ||
                !resource_table_find_value(&resources.tables[VERSION_BASE], value))
                ok = check_value(versions, &resources, table, value, error);
        }
    }
    for (enum version version = 0; version < VERSION_COUNT; version++)
        resource_table_close(&resources.tables[version]);
    return ok;
}

/* ---- Bundles ---- */

static bool check_same_build(const Patchd__Patch *previous, const struct build *base,
                             struct error *error)
{
    if (!previous)
        return FAIL(error, ERROR_MALFORMED, "--previous takes a patch, not a signed command");
    if (!text_equal(previous->package, base->apks->package) ||
        previous->version_code != base->apks->version_code)
        return FAIL(error, ERROR_WRONG_BASE,
                    "it patches %s %" PRIu64 ", but the base is %s %" PRIu64, previous->package,
                    previous->version_code, base->apks->package, base->apks->version_code);
    for (size_t i = 0; i < previous->n_outputs; i++)
        if (!build_find_apk(base, previous->outputs[i]->split))
            return FAIL(error, ERROR_WRONG_BASE, "it patches split %s, which the base lacks",
                        previous->outputs[i]->split);
    return true;
}

static bool open_bundle(struct patched_app *app, const struct build *base, struct span file,
                        struct bundle *bundle, struct error *error)
{
    return bundle_open(file, bundle, error) && bundle_parse(bundle, error) &&
           bundle_check_payload(bundle, file, error) &&
           check_same_build(bundle_get_patch(bundle), base, error) &&
           (patched_app_open(app, base, bundle, file, error) ||
            FAIL_IN(error, "it does not rebuild from %s", base->path));
}

bool check_previous(const char *previous_path, const struct build *base, struct span bundle_file,
                    struct diagnostics *diagnostics, struct error *error)
{
    struct versions versions = {.diagnostics = diagnostics};
    struct bundle previous = {}, new = {};
    struct span previous_file;
    bool ok =
        file_map(previous_path, &previous_file, error) &&
        (open_bundle(&versions.apps[VERSION_PREVIOUS], base, previous_file, &previous, error) ||
         FAIL_IN(error, "%s", previous_path)) &&
        open_bundle(&versions.apps[VERSION_NEW], base, bundle_file, &new, error) &&
        patched_app_open(&versions.apps[VERSION_BASE], base, nullptr, (struct span){}, error);
    if (ok) {
        versions.previous_number = bundle_get_number(&previous);
        if (bundle_get_number(&new) <= versions.previous_number)
            diagnostics_add(diagnostics, REFUSAL_PREVIOUS,
                            "--number %" PRIu64 " is not higher than that of %s, which is %" PRIu64,
                            bundle_get_number(&new), previous_path, versions.previous_number);
        ok = check_classes(&versions, error);
    }
    for (size_t i = 0; ok && i < base->count; i++) {
        diagnostics->split = base->apks[i].split;
        ok = (check_files(&versions, &base->apks[i], error) &&
              check_resource_values(&versions, &base->apks[i], error)) ||
             FAIL_IN(error, "cannot compare %s with %s", previous_path, base->path);
    }
    diagnostics->split = nullptr;
    for (enum version version = 0; version < VERSION_COUNT; version++)
        patched_app_close(&versions.apps[version]);
    bundle_close(&new);
    bundle_close(&previous);
    file_unmap(&previous_file);
    return ok;
}
