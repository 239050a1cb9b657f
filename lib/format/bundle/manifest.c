#include "format/bundle/manifest.h"

#include <inttypes.h>

#include "base/names.h"
#include "base/text.h"
#include "format/bundle/bundle.h"
#include "ipc/message.h"

struct manifest_subject manifest_get_subject(const Patchd__Manifest *manifest)
{
    switch (manifest->body_case) {
    case PATCHD__MANIFEST__BODY_PATCH:
        return (struct manifest_subject){manifest->patch->package, manifest->patch->number};
    case PATCHD__MANIFEST__BODY_REVOKE:
        return (struct manifest_subject){manifest->revoke->package, manifest->revoke->number};
    case PATCHD__MANIFEST__BODY_ROLLOUT:
        return (struct manifest_subject){manifest->rollout->package, manifest->rollout->number};
    default:
        return (struct manifest_subject){"", 0};
    }
}

static bool check_subject(struct manifest_subject subject, struct error *error)
{
    if (!name_is_package(subject.package))
        return FAIL(error, ERROR_MALFORMED, "'%s' is not a package name", subject.package);
    if (subject.number == 0 || subject.number > MAX_PATCH_NUMBER)
        return FAIL(error, ERROR_LIMIT, "a patch's number must be from 1 to %" PRIu64,
                    MAX_PATCH_NUMBER);
    return true;
}

static bool check_percent(uint32_t percent, struct error *error)
{
    return percent <= 100 ||
           FAIL(error, ERROR_MALFORMED, "a rollout cannot reach %" PRIu32 "%% of devices", percent);
}

const Patchd__BaseApk *manifest_find_apk(const Patchd__Patch *patch, const char *split)
{
    for (size_t i = 0; i < patch->n_apks; i++)
        if (text_equal(patch->apks[i]->split, split))
            return patch->apks[i];
    return nullptr;
}

bool manifest_matches_apk(const Patchd__BaseApk *base, ProtobufCBinaryData identity,
                          ProtobufCBinaryData build_identity)
{
    return span_equal(span_from_field(base->identity), span_from_field(identity)) ||
           (build_identity.len &&
            span_equal(span_from_field(base->build_identity), span_from_field(build_identity)));
}

static bool has_valid_identities(const Patchd__BaseApk *apk)
{
    return apk->identity.len == BASE_IDENTITY_SIZE &&
           (!apk->build_identity.len || apk->build_identity.len == BASE_IDENTITY_SIZE);
}

bool manifest_check_apks(const Patchd__Patch *patch, struct error *error)
{
    if (patch->n_apks > MAX_SPLITS)
        return FAIL(error, ERROR_LIMIT, "the patch names %zu APKs; the limit is %d", patch->n_apks,
                    MAX_SPLITS);
    if (!patch->n_apks || *patch->apks[0]->split)
        return FAIL(error, ERROR_MALFORMED, "the patch does not name its base APK");
    for (size_t i = 0; i < patch->n_apks; i++)
        if (!has_valid_identities(patch->apks[i]) ||
            manifest_find_apk(patch, patch->apks[i]->split) != patch->apks[i])
            return FAIL(error, ERROR_MALFORMED, "the patch's entry for split '%s' is not valid",
                        patch->apks[i]->split);
    return true;
}

/* True if the paths are equal, or one is an ancestor directory of the other. */
static bool paths_collide(const char *a, const char *b)
{
    size_t common_length = min_size(strlen(a), strlen(b));
    return memcmp(a, b, common_length) == 0 && (!a[common_length] || a[common_length] == '/') &&
           (!b[common_length] || b[common_length] == '/');
}

static bool check_output(const Patchd__Patch *patch, size_t index, struct error *error)
{
    const Patchd__Output *output = patch->outputs[index];
    if (!name_is_staged_path(output->path))
        return FAIL(error, ERROR_MALFORMED, "'%s' is not a plain path inside the patch directory",
                    output->path);
    if (!protobuf_c_enum_descriptor_get_value(&patchd__role__descriptor, (int)output->role))
        return FAIL(error, ERROR_UNSUPPORTED,
                    "%s is a kind of file that this release does not know", output->path);
    if (!manifest_find_apk(patch, output->split))
        return FAIL(error, ERROR_MALFORMED, "%s is for split '%s', which the patch does not name",
                    output->path, output->split);
    for (size_t i = 0; i < index; i++)
        if (paths_collide(patch->outputs[i]->path, output->path))
            return FAIL(error, ERROR_MALFORMED, "the patch names the path %s twice", output->path);
    return true;
}

static bool check_patch(const Patchd__Patch *patch, struct error *error)
{
    if (!protobuf_c_enum_descriptor_get_value(&patchd__loader__descriptor, (int)patch->loader))
        return FAIL(error, ERROR_UNSUPPORTED,
                    "the patch is for a loader that this release does not know");
    if (patch->payload_size > MAX_PAYLOAD_SIZE)
        return FAIL(error, ERROR_LIMIT, "the payload has %" PRIu64 " bytes; the limit is %d MiB",
                    patch->payload_size, MAX_PAYLOAD_SIZE >> 20);
    if (patch->chunk_hashes.len != chunk_get_count(patch) * CHUNK_HASH_SIZE)
        return FAIL(error, ERROR_MALFORMED, "the manifest's hashes do not cover the payload");
    if (patch->max_sdk && patch->max_sdk < patch->min_sdk)
        return FAIL(error, ERROR_MALFORMED, "the SDK range %" PRIu32 "-%" PRIu32 " is empty",
                    patch->min_sdk, patch->max_sdk);
    if (patch->n_outputs > MAX_OUTPUTS)
        return FAIL(error, ERROR_LIMIT, "the patch has %zu files; the limit is %d",
                    patch->n_outputs, MAX_OUTPUTS);
    if (!check_percent(patch->rollout_percent, error) || !manifest_check_apks(patch, error))
        return false;
    for (size_t i = 0; i < patch->n_outputs; i++)
        if (!check_output(patch, i, error))
            return false;
    return true;
}

size_t manifest_count_instant_outputs(const Patchd__Patch *patch)
{
    size_t count = 0;
    for (size_t i = 0; i < patch->n_outputs; i++)
        count += patch->outputs[i]->role == PATCHD__ROLE__ROLE_INSTANT;
    return count;
}

bool manifest_check(const Patchd__Manifest *manifest, struct error *error)
{
    for (size_t i = 0; i < manifest->n_features; i++)
        if (!text_equal(manifest->features[i], FEATURE_INSTANT))
            return FAIL(
                error, ERROR_UNSUPPORTED,
                "the bundle needs the feature '%s', which this release lacks: update patchd",
                manifest->features[i]);
    struct manifest_subject subject = manifest_get_subject(manifest);
    switch (manifest->body_case) {
    case PATCHD__MANIFEST__BODY_PATCH:
        if (manifest_count_instant_outputs(manifest->patch) && !manifest->n_features)
            return FAIL(error, ERROR_MALFORMED,
                        "the patch has an instant part, and does not list that feature");
        return check_subject(subject, error) && check_patch(manifest->patch, error);
    case PATCHD__MANIFEST__BODY_REVOKE:
        return check_subject(subject, error);
    case PATCHD__MANIFEST__BODY_ROLLOUT:
        return check_subject(subject, error) && check_percent(manifest->rollout->percent, error);
    case PATCHD__MANIFEST__BODY_RETIRE:
        return true;
    default:
        return FAIL(error, ERROR_UNSUPPORTED,
                    "the manifest is neither a patch nor a signed command that this release knows");
    }
}
