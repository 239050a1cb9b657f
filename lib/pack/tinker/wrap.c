#include "pack/tinker/wrap.h"

#include <md5.h>

#include "base/text.h"
#include "codec/parallel.h"
#include "pack/tinker/builder.h"

#define PACKAGE_META "assets/package_meta.txt"

constexpr size_t TINKER_ID_SIZE = 1024;

struct package_meta {
    const char *tinker_id;
    bool protected_app, custom_differ;
};

static bool read_package_meta(struct tinker_builder *builder, struct package_meta *package,
                              struct error *error)
{
    char *text;
    if (!tinker_read_text(builder, PACKAGE_META, &text, error))
        return false;
    if (!text)
        return FAIL(error, ERROR_MALFORMED, "not a Tinker patch: it has no " PACKAGE_META);
    for (char *line, *pair[2]; (line = tinker_take_line(&text));) {
        if (*line == '#' || !tinker_split_fields(line, '=', pair, 2))
            continue;
        bool is_set = *pair[1] && !text_equal(pair[1], "0");
        if (text_equal(pair[0], "TINKER_ID"))
            package->tinker_id = pair[1];
        else if (text_equal(pair[0], "is_protected_app"))
            package->protected_app = is_set;
        else if (text_equal(pair[0], "use_custom_file_patch"))
            package->custom_differ = is_set;
    }
    if (package->custom_differ)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "the Tinker patch was made with a custom differ, whose files only the app can "
                    "read: build it without customPath");
    if (zip_find(&builder->inputs.patch, "assets/arkHot_meta.txt"))
        return FAIL(error, ERROR_UNSUPPORTED,
                    "the Tinker patch is for Huawei's Ark runtime, which patchd does not stage");
    return true;
}

static bool check_tinker_id(struct tinker_builder *builder, const struct apk *base,
                            const char *patch_id, struct error *error)
{
    char base_id[TINKER_ID_SIZE];
    if (!apk_get_meta_data(base, "TINKER_ID", base_id, sizeof base_id))
        return tinker_report_check(builder, TINKER_CHECK_ID, error,
                                   "the base APK's manifest has no TINKER_ID, so it was not "
                                   "built with Tinker's plugin");
    if (!patch_id)
        return tinker_report_check(builder, TINKER_CHECK_ID, error,
                                   PACKAGE_META " has no TINKER_ID");
    return text_equal(base_id, patch_id) ||
           tinker_report_check(builder, TINKER_CHECK_ID, error,
                               "the Tinker patch is for TINKER_ID '%s', and the base APK has "
                               "'%s'%s",
                               patch_id, base_id,
                               strchr(patch_id, '\\') ? " (the loader does not undo the escapes)"
                                                      : "");
}

static bool verify_entry_at(void *context, size_t index, struct error *error)
{
    const struct tinker_builder *builder = context;
    return tinker_verify_entry(&builder->inputs, builder->entries.items[index], error);
}

static bool read_files(struct tinker_builder *builder, const char *version, struct error *error)
{
    if (!tinker_read_dex_meta(builder, error) || !tinker_read_resource_meta(builder, error) ||
        !tinker_read_library_meta(builder, error) || !array_check(&builder->entries, error))
        return false;
    if (!builder->file_count)
        return FAIL(error, ERROR_MALFORMED, "the Tinker patch lists no dex, resource or library");
    char carrier_path[STAGED_PATH_SIZE];
    text_format(carrier_path, sizeof carrier_path, "patch-%.8s.apk", version);
    return tinker_add_file(builder, PATCHD__TINKER_FILE__KIND__KIND_PATCH_APK, 0, carrier_path,
                           error) &&
           parallel_for(builder->entries.count, verify_entry_at, builder, error);
}

static bool write_result(const struct tinker_builder *builder, Patchd__TinkerRecipe recipe,
                         struct tinker_wrap_result *result, struct error *error)
{
    Patchd__TinkerFile *files[MAX_OUTPUTS];
    result->outputs = calloc(MAX_OUTPUTS, sizeof(void *));
    if (!result->outputs)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < builder->file_count; i++) {
        files[i] = &builder->files[i]->message;
        Patchd__Output output = PATCHD__OUTPUT__INIT;
        output.path = builder->files[i]->path;
        output.role = PATCHD__ROLE__ROLE_TINKER;
        if (!(result->outputs[result->output_count++] = message_copy(&output, error)))
            return false;
    }
    recipe.files = files;
    recipe.n_files = builder->file_count;
    message_append(&result->recipe, &recipe);
    return buffer_check(&result->recipe, error);
}

bool tinker_wrap_patch(const struct apk *base, struct span patch_apk,
                       tinker_check_handler on_failed_check, void *context,
                       struct tinker_wrap_result *result, struct error *error)
{
    *result = (struct tinker_wrap_result){};
    const struct rebuild_input empty_job = {};
    CLEANUP(tinker_builder_free) struct tinker_builder builder = {
        {.rebuild_input = &empty_job, .base = &base->zip}, on_failed_check, .context = context};
    char version[MD5_DIGEST_STRING_LENGTH];
    Patchd__TinkerRecipe recipe = PATCHD__TINKER_RECIPE__INIT;
    recipe.version = MD5Data(patch_apk.data, patch_apk.size, version);
    struct package_meta package = {};
    bool ok = (zip_open(patch_apk, &builder.inputs.patch, error) ||
               FAIL_IN(error, "not a Tinker patch")) &&
              read_package_meta(&builder, &package, error) &&
              check_tinker_id(&builder, base, package.tinker_id, error) &&
              tinker_check_signer(&builder, error) && read_files(&builder, version, error);
    recipe.protected_app = package.protected_app;
    return ok && write_result(&builder, recipe, result, error);
}

void tinker_free_wrap_result(struct tinker_wrap_result *result)
{
    for (size_t i = 0; i < result->output_count; i++)
        message_free(result->outputs[i]);
    free(result->outputs);
    buffer_free(&result->recipe);
    *result = (struct tinker_wrap_result){};
}
