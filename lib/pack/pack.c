#include "pack/pack.h"

#include "base/file.h"
#include "format/apk/distribution.h"
#include "format/bundle/manifest.h"
#include "pack/checks/checks.h"
#include "pack/outputs.h"
#include "pack/tinker/wrap.h"
#include "rebuild/base_index.h"
#include "rebuild/rebuild.h"

constexpr uint32_t FIRST_ART_SDK = 21;

/* Parses and rebuilds the serialized bundle, as a device does. */
static bool verify_rebuild(struct span file, const struct build *base, struct error *error)
{
    struct bundle bundle;
    if (!bundle_open(file, &bundle, error) || !bundle_parse(&bundle, error))
        return false;
    struct rebuild_input job = {
        .patch = bundle_get_patch(&bundle),
        .payload = {file.data + bundle.head.size, file.size - bundle.head.size},
        .apks = base->apks,
        .apk_count = base->count,
    };
    Patchd__StagedPatch *staged = rebuild_outputs(&job, error);
    bool ok = staged || FAIL_IN(error, "the new bundle does not rebuild");
    message_free(staged);
    bundle_close(&bundle);
    return ok;
}

/* Completes `patch`, whose outputs and recipe are set, and writes the verified bundle to `file`. */
static bool write_bundle(Patchd__Patch patch, const struct build *base, struct span payload,
                         struct buffer *file, struct error *error)
{
    uint8_t identities[MAX_SPLITS][APK_IDENTITY_SIZE];
    uint8_t build_identities[MAX_SPLITS][APK_IDENTITY_SIZE];
    struct buffer indices[MAX_SPLITS] = {};
    Patchd__BaseApk apks[MAX_SPLITS], *apk_list[MAX_SPLITS];
    for (size_t i = 0; i < base->count; i++) {
        apk_compute_identity(&base->apks[i], identities[i]);
        patchd__base_apk__init(&apks[i]);
        apks[i].split = base->apks[i].split;
        apks[i].identity = (ProtobufCBinaryData){APK_IDENTITY_SIZE, identities[i]};
        apk_compute_build_identity(&base->apks[i], build_identities[i]);
        apks[i].build_identity = (ProtobufCBinaryData){APK_IDENTITY_SIZE, build_identities[i]};
        base_index_list_distribution_entries(&base->apks[i], &indices[i]);
        apks[i].distribution_indices = (void *)indices[i].data;
        apks[i].n_distribution_indices = indices[i].size / sizeof(uint32_t);
        apk_list[i] = &apks[i];
    }
    CLEANUP(buffer_free) struct buffer hashes = {};
    chunk_append_hashes(&hashes, payload);
    patch.package = base->apks->package;
    patch.version_code = base->apks->version_code;
    patch.apks = apk_list;
    patch.n_apks = base->count;
    patch.payload_size = payload.size;
    patch.chunk_hashes = span_to_field(buffer_span(&hashes));

    Patchd__Manifest manifest = PATCHD__MANIFEST__INIT;
    manifest.body_case = PATCHD__MANIFEST__BODY_PATCH;
    manifest.patch = &patch;
    manifest.features = (char *[]){FEATURE_INSTANT};
    manifest.n_features = manifest_count_instant_outputs(&patch) > 0;
    bundle_append_head(file, &manifest);
    buffer_append(file, payload.data, payload.size);
    bool ok = buffer_check(&hashes, error) && buffer_check(file, error);
    for (size_t i = 0; i < base->count; i++) {
        ok = ok && buffer_check(&indices[i], error);
        buffer_free(&indices[i]);
    }
    return ok && verify_rebuild(buffer_span(file), base, error);
}

static bool check_fix(struct fix *fix, struct diagnostics *diagnostics, struct error *error)
{
    for (size_t i = 0; i < fix->base->count; i++) {
        struct comparison *comparison = &fix->comparisons[i];
        diagnostics->split = comparison->base->split;
        check_loadable(fix, comparison, diagnostics);
        if (!check_manifest(comparison, diagnostics, error) ||
            !check_resources(comparison, fix->is_loose, diagnostics, error) ||
            !check_code(comparison, diagnostics, error))
            return *diagnostics->split && FAIL_IN(error, "split %s", diagnostics->split);
    }
    diagnostics->split = nullptr;
    return check_libraries(fix, diagnostics, error) && check_references(fix, diagnostics, error) &&
           diagnostics_check(diagnostics, error);
}

static bool pack_fix(const struct pack_request *request, const struct build *base,
                     Patchd__Patch patch, struct diagnostics *diagnostics, struct buffer *file,
                     struct error *error)
{
    CLEANUP(fix_close) struct fix fix = {};
    struct outputs *outputs = nullptr;
    CLEANUP(buffer_free) struct buffer recipe = {}, payload = {};
    if (fix_open(request, base, &fix, diagnostics, error) && check_fix(&fix, diagnostics, error))
        outputs = outputs_plan(&fix, &request->instant, error);
    if (outputs && !outputs->count)
        diagnostics_add(
            diagnostics, REFUSAL_NO_CHANGE,
            "nothing to patch: no code, resource or library of the fix differs from the "
            "base's");
    bool ok = outputs && diagnostics_check(diagnostics, error) &&
              (encode_outputs(outputs->targets, outputs->count, &recipe, &payload, error) ||
               FAIL_IN(error, "cannot encode %s against %s",
                       fix.fixed.path ? fix.fixed.path : "the fix", base->path));
    if (ok) {
        patch.base_lacks_loader = check_loader_missing(base->apks, request, diagnostics);
        patch.outputs = outputs->message_pointers;
        patch.n_outputs = outputs->count;
        patch.recipe = span_to_field(buffer_span(&recipe));
        ok = write_bundle(patch, base, buffer_span(&payload), file, error);
    }
    outputs_free(outputs);
    return ok;
}

static bool report_tinker_check(void *diagnostics, enum tinker_check check, const char *message,
                                struct error *)
{
    static const enum diagnostic_kind refusals[] = {
        [TINKER_CHECK_ID] = REFUSAL_TINKER_ID,
        [TINKER_CHECK_SIGNATURE] = REFUSAL_TINKER_SIGNATURE,
        [TINKER_CHECK_TEST_FILES] = REFUSAL_TINKER_TEST_FILES,
    };
    diagnostics_add(diagnostics, refusals[check], "%s", message);
    return true;
}

static bool pack_tinker(const char *path, const struct build *base, Patchd__Patch patch,
                        struct diagnostics *diagnostics, struct buffer *file, struct error *error)
{
    if (base->count > 1) {
        diagnostics_add(diagnostics, REFUSAL_TINKER_PATCH,
                        "Tinker cannot patch the split APKs in %s: use --fixed", base->path);
        return diagnostics_check(diagnostics, error);
    }
    struct span patch_apk;
    if (!file_map(path, &patch_apk, error))
        return false;
    struct tinker_wrap_result wrapping = {};
    bool ok = tinker_wrap_patch(base->apks, patch_apk, report_tinker_check, diagnostics, &wrapping,
                                error) ||
              FAIL_IN(error, "%s", path);
    if (!ok && !error_may_pass(error))
        diagnostics_add(diagnostics, REFUSAL_TINKER_PATCH, "%s", error->message);
    ok = diagnostics_check(diagnostics, error) && ok;
    if (ok) {
        patch.loader = PATCHD__LOADER__LOADER_TINKER;
        patch.min_sdk = patch.min_sdk < FIRST_ART_SDK ? FIRST_ART_SDK : patch.min_sdk;
        patch.outputs = wrapping.outputs;
        patch.n_outputs = wrapping.output_count;
        patch.recipe = span_to_field(buffer_span(&wrapping.recipe));
        ok = write_bundle(patch, base, patch_apk, file, error);
    }
    tinker_free_wrap_result(&wrapping);
    file_unmap(&patch_apk);
    return ok;
}

bool pack(const struct pack_request *request, struct diagnostics *diagnostics, struct buffer *file,
          struct error *error)
{
    Patchd__Patch patch = PATCHD__PATCH__INIT;
    patch.number = request->number;
    patch.min_sdk = request->min_sdk;
    patch.max_sdk = request->max_sdk;
    patch.rollout_percent = request->rollout_percent;

    struct build base;
    bool ok =
        build_open(request->base, &base, error) &&
        (request->tinker ? pack_tinker(request->tinker, &base, patch, diagnostics, file, error)
                         : pack_fix(request, &base, patch, diagnostics, file, error));
    diagnostics->split = nullptr;
    if (ok && request->previous)
        ok = check_previous(request->previous, &base, buffer_span(file), diagnostics, error) &&
             diagnostics_check(diagnostics, error);
    build_close(&base);
    return ok;
}
