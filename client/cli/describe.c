#include "cli/describe.h"

#include <inttypes.h>

#include "base/text.h"
#include "cli/print.h"
#include "rebuild/rebuild.h"

static const char *const role_names[] = {
    [PATCHD__ROLE__ROLE_DEX] = "dex",
    [PATCHD__ROLE__ROLE_CODE] = "code",
    [PATCHD__ROLE__ROLE_RESOURCES] = "resources",
    [PATCHD__ROLE__ROLE_LIBRARY] = "library",
    [PATCHD__ROLE__ROLE_TINKER] = "tinker",
    [PATCHD__ROLE__ROLE_INSTANT] = "instant",
};

static const char *get_loader_name(const Patchd__Patch *patch)
{
    return patch->loader == PATCHD__LOADER__LOADER_TINKER ? "tinker" : "patchd";
}

static uint64_t get_file_size(const struct bundle *bundle)
{
    const Patchd__Patch *patch = bundle_get_patch(bundle);
    return bundle->head.size + (patch ? patch->payload_size : 0);
}

static void print_sdk_range(const Patchd__Patch *patch)
{
    if (patch->max_sdk)
        print_line("  devices  API %" PRIu32 " to %" PRIu32, patch->min_sdk ? patch->min_sdk : 1,
                   patch->max_sdk);
    else if (patch->min_sdk)
        print_line("  devices  API %" PRIu32 " and later", patch->min_sdk);
}

static bool print_patch(const char *path, const struct bundle *bundle, struct error *error)
{
    const Patchd__Patch *patch = bundle_get_patch(bundle);
    struct payload_sizes sizes;
    if (!rebuild_get_payload_sizes(patch, &sizes, error))
        return false;
    char base[BASE_TEXT_SIZE];
    print_line("%s: patch %" PRIu64 " for %s %" PRIu64 " (base %s)", path, patch->number,
               patch->package, patch->version_code,
               bundle_format_identity(patch->apks[0]->identity.data, base));
    for (size_t i = 1; i < patch->n_apks; i++)
        print_line("  split    %s (%s)", patch->apks[i]->split,
                   bundle_format_identity(patch->apks[i]->identity.data, base));
    for (size_t i = 0; i < patch->n_outputs; i++)
        print_line("  stages   %s", patch->outputs[i]->path);
    print_line("  size     %" PRIu64 " bytes: dex %" PRIu64 ", res %" PRIu64 ", lib %" PRIu64
               ", other %" PRIu64 ", head %zu",
               get_file_size(bundle), sizes.dex, sizes.res, sizes.lib, sizes.other,
               bundle->head.size);
    print_line("  loader   %s%s", get_loader_name(patch),
               patch->base_lacks_loader ? ", which the base lacks" : "");
    print_sdk_range(patch);
    print_line("  rollout  %" PRIu32 "%%", patch->rollout_percent);
    return true;
}

bool describe_as_text(const char *path, const struct bundle *bundle, struct error *error)
{
    const Patchd__Manifest *manifest = bundle->manifest;
    if (manifest->body_case == PATCHD__MANIFEST__BODY_REVOKE)
        print_line("%s: a signed command to revoke patch %" PRIu64 " of %s", path,
                   bundle_get_number(bundle), bundle_get_package(bundle));
    else if (manifest->body_case == PATCHD__MANIFEST__BODY_ROLLOUT)
        print_line("%s: a signed command to roll out patch %" PRIu64 " of %s to %" PRIu32
                   "%% (sequence %" PRIu64 ")",
                   path, bundle_get_number(bundle), bundle_get_package(bundle),
                   manifest->rollout->percent, manifest->rollout->sequence);
    else if (manifest->body_case == PATCHD__MANIFEST__BODY_RETIRE)
        print_line("%s: a signed command to retire the key that signs it", path);
    else if (!print_patch(path, bundle, error))
        return false;
    char id[KEY_ID_TEXT_SIZE];
    print_line("  key      %s", bundle_is_signed(bundle) ? key_format_id(bundle->key_id, id)
                                                         : "none: it is unsigned");
    return true;
}

static void set_number(json_t *object, const char *name, uint64_t number)
{
    json_object_set_new(object, name, json_integer((json_int_t)number));
}

/* An empty `text` becomes null. */
static void set_text(json_t *object, const char *name, const char *text)
{
    json_object_set_new(object, name, *text ? json_from_text(text) : json_null());
}

static json_t *add_member(json_t *object, const char *name, json_t *member)
{
    json_object_set_new(object, name, member);
    return member;
}

static json_t *append_object(json_t *array)
{
    json_t *element = json_object();
    json_array_append_new(array, element);
    return element;
}

static bool add_patch_members(json_t *document, const Patchd__Patch *patch, struct error *error)
{
    struct payload_sizes sizes;
    if (!rebuild_get_payload_sizes(patch, &sizes, error))
        return false;
    char base[BASE_TEXT_SIZE];
    set_number(document, "version_code", patch->version_code);
    set_text(document, "base", bundle_format_identity(patch->apks[0]->identity.data, base));
    json_t *splits = add_member(document, "splits", json_array());
    for (size_t i = 1; i < patch->n_apks; i++) {
        json_t *split = append_object(splits);
        set_text(split, "name", patch->apks[i]->split);
        set_text(split, "base", bundle_format_identity(patch->apks[i]->identity.data, base));
    }
    set_number(document, "min_sdk", patch->min_sdk);
    set_number(document, "max_sdk", patch->max_sdk);
    set_number(document, "rollout", patch->rollout_percent);
    set_text(document, "loader", get_loader_name(patch));
    add_member(document, "base_lacks_loader", json_boolean(patch->base_lacks_loader));
    json_t *files = add_member(document, "files", json_array());
    for (size_t i = 0; i < patch->n_outputs; i++) {
        json_t *file = append_object(files);
        set_text(file, "path", patch->outputs[i]->path);
        set_text(file, "role", role_names[patch->outputs[i]->role]);
        set_text(file, "split", patch->outputs[i]->split);
        set_text(file, "abi", patch->outputs[i]->abi);
    }
    json_t *payload = add_member(document, "payload", json_object());
    set_number(payload, "dex", sizes.dex);
    set_number(payload, "res", sizes.res);
    set_number(payload, "lib", sizes.lib);
    set_number(payload, "other", sizes.other);
    return true;
}

json_t *describe_as_json(const struct bundle *bundle, struct error *error)
{
    const Patchd__Manifest *manifest = bundle->manifest;
    json_t *document = json_object();
    char id[KEY_ID_TEXT_SIZE];
    set_text(document, "kind",
             protobuf_c_message_descriptor_get_field(manifest->base.descriptor, manifest->body_case)
                 ->name);
    set_text(document, "key", bundle_is_signed(bundle) ? key_format_id(bundle->key_id, id) : "");
    set_number(document, "size", get_file_size(bundle));
    if (manifest->body_case != PATCHD__MANIFEST__BODY_RETIRE) {
        set_text(document, "package", bundle_get_package(bundle));
        set_number(document, "number", bundle_get_number(bundle));
    }
    if (manifest->body_case == PATCHD__MANIFEST__BODY_ROLLOUT) {
        set_number(document, "rollout", manifest->rollout->percent);
        set_number(document, "sequence", manifest->rollout->sequence);
    }
    if (!bundle_get_patch(bundle) || add_patch_members(document, bundle_get_patch(bundle), error))
        return document;
    json_decref(document);
    return nullptr;
}
