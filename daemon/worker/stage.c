/* Direct mode: stages one user's patches in the app's data directory, under the app's uid. */
#include "staging/stage.h"

#include "base/deadline.h"
#include "base/text.h"
#include "format/bundle/bundle.h"
#include "staging/tree.h"
#include "store/cache.h"
#include "worker/privileges.h"
#include "worker/worker.h"

constexpr int LOCK_TIMEOUT_MS = 2000;

/* The rebuilt files. Those in the cache are opened before privileges are dropped. */
struct patch_source {
    const Patchd__StagedPatch *patch;
    bool prebuilt;
    int data_directory;
    int fds[MAX_OUTPUTS];
};

static bool open_source(const Patchd__StageJob *job, int data_directory,
                        struct patch_source *source, struct error *error)
{
    source->patch = record_find_patch(job->permitted, job->source_number);
    source->prebuilt = !*job->source;
    source->data_directory = data_directory;
    if (!source->patch || source->prebuilt)
        return true;
    if (source->patch->n_files > MAX_OUTPUTS)
        return FAIL(error, ERROR_LIMIT, "the patch has more than %d files", MAX_OUTPUTS);
    for (size_t i = 0; i < source->patch->n_files; i++) {
        source->fds[i] = cache_open_file(job->source, source->patch->files[i]->path, error);
        if (source->fds[i] < 0)
            return false;
    }
    return true;
}

/* Opens a prebuilt file, to repair a patch directory that already exists. */
static int open_prebuilt(int data_directory, const char *path, struct error *error)
{
    char relative_path[DEVICE_PATH_SIZE];
    text_format(relative_path, sizeof relative_path, TINKER_DIRECTORY "/" PREBUILT_DIRECTORY "/%s",
                path);
    uint64_t size;
    int fd = tree_open_file(data_directory, relative_path, &size, error);
    if (fd < 0 && error->code != ERROR_SYSTEM)
        error_set(error, ERROR_MALFORMED, "the app has changed the rebuilt %s", path);
    return fd;
}

static int get_source_file(void *context, const Patchd__StagedPatch *patch,
                           const Patchd__StagedFile *file, struct error *error)
{
    const struct patch_source *source = context;
    for (size_t i = 0; patch == source->patch && i < patch->n_files; i++)
        if (patch->files[i] == file)
            return source->prebuilt ? open_prebuilt(source->data_directory, file->path, error)
                                    : source->fds[i];
    error_set(error, ERROR_NOT_FOUND, "the patch has not been rebuilt");
    return -1;
}

/* Creates tinker/ only if there is a patch to stage. */
static bool stage_in_directory(int data_directory, const struct staging *staging,
                               Patchd__UserState *observed, struct error *error)
{
    enum tree_mode mode = staging->permitted->n_patches ? TREE_CREATE : TREE_EXISTING;
    CLEANUP(file_close) int tinker =
        tree_open_directory(data_directory, TINKER_DIRECTORY, mode, error);
    if (tinker < 0)
        return mode == TREE_EXISTING && error->code != ERROR_SYSTEM;
    bool ok = stage_apply(tinker, staging, error);
    tree_remove(tinker, PREBUILT_DIRECTORY, deadline_create(CLEANUP_TIMEOUT_MS));
    observed->record = record_read(tinker);
    observed->health = state_read(tinker, HEALTH_FILE, &patchd__health__descriptor, IGNORE_ERROR);
    return ok;
}

bool worker_stage_patches(const Patchd__StageJob *job, Patchd__JobResult *result,
                          struct error *error)
{
    static struct patch_source source;
    static Patchd__UserState observed = PATCHD__USER_STATE__INIT;
    static Patchd__UserState other_observed;
    int other_directory = app_data_open(job->other_directory, job->uid, IGNORE_ERROR);
    int data_directory = app_data_open(job->data_directory, job->uid, error);
    if (data_directory < 0 || !open_source(job, data_directory, &source, error) ||
        !app_data_use_label(data_directory, error) || !privileges_drop(job->uid, error))
        return false;

    struct staging staging = {
        .permitted = job->permitted,
        .source = {get_source_file, &source},
        .prebuilt = source.prebuilt ? source.patch : nullptr,
        .check = job->verify ? CHECK_CONTENTS : CHECK_SIZES,
        .deadline = deadline_create(LOCK_TIMEOUT_MS),
    };
    result->observed = &observed;
    if (!stage_in_directory(data_directory, &staging, &observed, error))
        return FAIL_IN(error, "/%s", job->data_directory);
    /* An update can move an app's patches from one of its directories to the other. */
    const Patchd__Record empty_record = PATCHD__RECORD__INIT;
    staging.permitted = &empty_record;
    return other_directory < 0 ||
           stage_in_directory(other_directory, &staging, &other_observed, error) ||
           FAIL_IN(error, "/%s", job->other_directory);
}
