#include "pack/checks/patched_app.h"

#include <sys/mman.h>

#include "base/file.h"
#include "base/text.h"
#include "pack/inputs/entry_names.h"
#include "rebuild/rebuild.h"

static Patchd__Role get_role(const Patchd__Output *output)
{
    if (output->role != PATCHD__ROLE__ROLE_TINKER)
        return output->role;
    if (text_starts_with(output->path, "dex/"))
        return PATCHD__ROLE__ROLE_DEX;
    if (text_starts_with(output->path, "res/"))
        return PATCHD__ROLE__ROLE_RESOURCES;
    return text_starts_with(output->path, "lib/") ? PATCHD__ROLE__ROLE_LIBRARY : output->role;
}

const char *staged_file_get_library_name(const struct staged_file *file)
{
    return file->output->path +
           (file->output->role == PATCHD__ROLE__ROLE_TINKER ? strlen("lib/") : 0);
}

static bool rebuild_files(struct patched_app *app, const struct bundle *bundle, struct span file,
                          struct error *error)
{
    const Patchd__Patch *patch = bundle_get_patch(bundle);
    bool ok = true;
    int descriptors[MAX_OUTPUTS];
    for (size_t i = 0; ok && i < patch->n_outputs; i++) {
        const Patchd__Output *output = patch->outputs[i];
        array_push(&app->files, (struct staged_file){.output = output, .role = get_role(output)});
        descriptors[i] = app->files.failed ? -1 : memfd_create("output", MFD_CLOEXEC);
        ok = array_check(&app->files, error) &&
             (descriptors[i] >= 0 ||
              FAIL_ERRNO(error, "cannot create a temporary file for %s", output->path));
    }
    struct rebuild_input job = {
        .patch = patch,
        .payload = {file.data + bundle->head.size, file.size - bundle->head.size},
        .apks = app->base->apks,
        .apk_count = app->base->count,
        .files = descriptors,
    };
    Patchd__StagedPatch *staged = ok ? rebuild_outputs(&job, error) : nullptr;
    ok = staged;
    message_free(staged);
    for (size_t i = 0; i < app->files.count; i++) {
        ok = ok && file_map_fd(descriptors[i], &app->files.items[i].bytes, patch->outputs[i]->path,
                               error);
        file_close(&descriptors[i]);
    }
    return ok;
}

static bool add_dex_files(struct classes *classes, const struct staged_file *file,
                          struct error *error)
{
    CLEANUP(buffer_free) struct buffer contents = {};
    bool ok = true;
    if (dex_has_magic(file->bytes)) {
        buffer_append(&contents, file->bytes.data, file->bytes.size);
        ok = buffer_check(&contents, error) &&
             classes_add(classes, file->output->path, &contents, true, error);
    }
    for (size_t i = 0; ok && i < file->zip.count; i++) {
        const struct zip_entry *entry = &file->zip.entries[i];
        ok = !is_dex_name(entry->name) ||
             (zip_extract(&file->zip, entry, &contents, error) &&
              classes_add(classes, entry->name, &contents, true, error));
    }
    return ok;
}

static bool open_file(struct patched_app *app, struct staged_file *file, struct error *error)
{
    bool has_code = file->role == PATCHD__ROLE__ROLE_DEX || file->role == PATCHD__ROLE__ROLE_CODE;
    if (file->role == PATCHD__ROLE__ROLE_INSTANT && text_equal(file->output->path, "instant/plan"))
        return (app->instant_plan =
                    message_parse(&patchd__instant_plan__descriptor, file->bytes, error));
    bool is_archive =
        has_code ? !dex_has_magic(file->bytes) : file->role == PATCHD__ROLE__ROLE_RESOURCES;
    return (!is_archive || !file->bytes.size || zip_open(file->bytes, &file->zip, error)) &&
           (!has_code || add_dex_files(&app->classes, file, error));
}

bool patched_app_open(struct patched_app *app, const struct build *base,
                      const struct bundle *bundle, struct span file, struct error *error)
{
    *app = (struct patched_app){.base = base};
    if (bundle && !rebuild_files(app, bundle, file, error))
        return false;
    FOR_EACH (staged, &app->files)
        if (!open_file(app, staged, error))
            return false;
    for (const struct apk *apk = base->apks; apk < base->apks + base->count; apk++)
        if (patched_app_get_archive(app, apk, PATCHD__ROLE__ROLE_CODE) == &apk->zip &&
            !classes_add_apk(&app->classes, base->path, apk, error))
            return false;
    classes_sort(&app->classes);
    return true;
}

void patched_app_close(struct patched_app *app)
{
    FOR_EACH (staged, &app->files) {
        zip_close(&staged->zip);
        file_unmap(&staged->bytes);
    }
    array_free(&app->files);
    classes_free(&app->classes);
    message_free(app->instant_plan);
}

const struct zip *patched_app_get_archive(const struct patched_app *app, const struct apk *apk,
                                          Patchd__Role role)
{
    FOR_EACH (staged, &app->files)
        if (staged->role == role && text_equal(staged->output->split, apk->split))
            return &staged->zip;
    return &apk->zip;
}
