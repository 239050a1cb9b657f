/* Rebuilds a patch's files from its payload and the installed APKs, into the cache or, if only one
 * user needs them, directly into that user's data directory. */
#include "rebuild/rebuild.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/deadline.h"
#include "base/text.h"
#include "format/bundle/bundle.h"
#include "ipc/frame.h"
#include "staging/files.h"
#include "staging/tree.h"
#include "store/cache.h"
#include "worker/privileges.h"
#include "worker/worker.h"

#define SPOOL_FILE "payload"

static int make_directory(const char *path, struct error *error)
{
    if (!cache_remove(path)) {
        error_set_errno(error, "cannot remove %s", path);
        return -1;
    }
    char parent[DEVICE_PATH_SIZE];
    text_format(parent, sizeof parent, "%.*s", (int)(strrchr(path, '/') - path), path);
    mkdir(parent, 0700);
    int directory = tree_open_directory(AT_FDCWD, path, TREE_CREATE, error);
    if (directory >= 0 && geteuid() == 0 && fchown(directory, NOBODY_UID, NOBODY_UID)) {
        error_set_errno(error, "cannot hand %s to the worker", path);
        file_close(&directory);
    }
    return directory;
}

/* Spools the payload to a file, so that it occupies page cache and not anonymous memory. Verifies
 * the hashes again, in case the stored bytes are corrupt. */
static bool receive_payload(const Patchd__Patch *patch, int directory, struct span *payload,
                            struct error *error)
{
    int spool = openat(directory, SPOOL_FILE, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (spool < 0 || unlinkat(directory, SPOOL_FILE, 0))
        return FAIL_ERRNO(error, "cannot make a file for the payload");
    uint8_t *buffer = malloc(CHUNK_SIZE);
    bool ok = buffer || FAIL_MEMORY(error);
    for (size_t i = 0; ok && i < chunk_get_count(patch); i++) {
        struct span chunk = {buffer, chunk_get_size(patch, i)};
        ok = frame_receive_raw(JOB_SOCKET, buffer, chunk.size, error) &&
             (chunk_check(patch, i, chunk, error) ||
              FAIL(error, ERROR_UNTRUSTED, STORE_DAMAGE_MESSAGE)) &&
             file_write_all(spool, chunk, "the payload", error);
    }
    free(buffer);
    return ok && file_map_fd(spool, payload, "the payload", error);
}

static bool open_apks(const Patchd__Install *install, const struct span *mappings, struct apk *apks,
                      struct error *error)
{
    for (size_t i = 0; i < install->n_apks; i++) {
        Patchd__Stamp stamp;
        if (!stamp_compute(mappings[i], &stamp, error) ||
            !message_equal(&stamp, install->stamps[i]))
            return FAIL(error, ERROR_WRONG_BASE, "/%s has changed since it was examined",
                        install->apks[i]->path);
        if (!apk_open(mappings[i], &apks[i], error))
            return FAIL_IN(error, "/%s", install->apks[i]->path);
    }
    return true;
}

static bool is_needed(const Patchd__RebuildJob *job, const struct rebuild_input *parameters,
                      const Patchd__Output *output)
{
    for (size_t i = 0; i < job->install->n_apks; i++)
        if (text_equal(job->install->apks[i]->split, output->split))
            return rebuild_input_has_abi(parameters, output->abi);
    return false;
}

/* Creates `name` in `parent`, with empty output files. Returns its descriptor, or -1. */
static int create_files(const Patchd__RebuildJob *job, const struct rebuild_input *parameters,
                        int parent, const char *name, int *files, struct error *error)
{
    int directory = tree_open_directory(parent, name, TREE_CREATE, error);
    for (size_t i = 0; directory >= 0 && i < job->patch->n_outputs; i++) {
        const Patchd__Output *output = job->patch->outputs[i];
        bool needed = is_needed(job, parameters, output);
        files[i] = needed ? files_create(directory, output->path, error) : -1;
        if (needed && files[i] < 0) {
            while (i)
                file_close(&files[--i]);
            file_close(&directory);
        }
    }
    return directory;
}

/* Creates the output files in the app's directory, which saves staging a copy. Only these files
 * stay open. If that fails, the caller uses the cache, and the stage worker reports the cause. */
static bool try_app_directory(const Patchd__RebuildJob *job, const struct rebuild_input *parameters,
                              int *files, bool *created, struct error *error)
{
    CLEANUP(file_close) int data_directory =
        *job->data_directory ? app_data_open(job->data_directory, job->uid, IGNORE_ERROR) : -1;
    if (data_directory < 0)
        return true;
    int tinker =
        app_data_enter(data_directory, job->uid, IGNORE_ERROR)
            ? tree_open_directory(data_directory, TINKER_DIRECTORY, TREE_CREATE, IGNORE_ERROR)
            : -1;
    int prebuilt =
        tinker >= 0 && tree_remove(tinker, PREBUILT_DIRECTORY, deadline_create(CLEANUP_TIMEOUT_MS))
            ? create_files(job, parameters, tinker, PREBUILT_DIRECTORY, files, IGNORE_ERROR)
            : -1;
    *created = prebuilt >= 0;
    file_close(&prebuilt);
    file_close(&tinker);
    return app_data_leave(data_directory, error);
}

bool worker_rebuild_patch(const Patchd__RebuildJob *job, Patchd__JobResult *result,
                          struct error *error)
{
    static struct span mappings[MAX_SPLITS];
    static struct apk apks[MAX_SPLITS];
    static int files[MAX_OUTPUTS];
    static struct record_builder builder;
    const Patchd__Install *install = job->install;
    for (size_t i = 0; i < install->n_apks; i++)
        if (!file_map(install->apks[i]->path, &mappings[i], error))
            return false;
    struct rebuild_input parameters = {
        .patch = job->patch,
        .apks = apks,
        .apk_count = install->n_apks,
        .abis = (const char *const *)job->abis,
        .abi_count = job->n_abis,
        .sdk = job->sdk,
        .files = files,
        .mapped = true,
    };
    bool in_app_data = false;
    int directory = make_directory(job->directory, error);
    if (directory < 0 || !try_app_directory(job, &parameters, files, &in_app_data, error) ||
        !privileges_drop(NOBODY_UID, error))
        return false;

    int cached =
        in_app_data ? -1 : create_files(job, &parameters, directory, CACHE_FILES, files, error);
    if ((!in_app_data && cached < 0) ||
        !receive_payload(job->patch, directory, &parameters.payload, error) ||
        !open_apks(install, mappings, apks, error))
        return false;
#ifdef __GLIBC__
    /* Disables the dynamic threshold, under which the heap would retain freed tables. */
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
#endif
    Patchd__StagedPatch *rebuilt = rebuild_outputs(&parameters, error);
    if (!rebuilt)
        return false;
    record_builder_init(&builder, install->stamps, install->n_stamps);
    record_builder_add_patch(&builder, rebuilt, 0);
    result->prebuilt = in_app_data ? &builder.record : nullptr;
    /* The record is not synced: losing it only causes another rebuild. */
    return in_app_data || (files_sync(cached, rebuilt, error) &&
                           state_write(directory, RECORD_FILE, &builder.record, UNSYNCED, error));
}
