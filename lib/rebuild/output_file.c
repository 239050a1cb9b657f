#include "rebuild/output_file.h"

#include <errno.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <sodium.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/text.h"
#include "ipc/message.h"

constexpr size_t MIN_UNBUFFERED_SIZE = 32 << 10;
constexpr size_t WRITE_CHUNK_SIZE = 256 << 10; /* stays in the CPU cache between CRC and write */
constexpr size_t SYNC_INTERVAL_SIZE = 1 << 20;

/* After every SYNC_INTERVAL_SIZE bytes, starts a sync and drops the input's pages, because `bytes`
 * may point into a mapped APK. */
static bool write_through(struct output_file *file, struct span bytes, struct error *error)
{
    for (size_t offset = 0; offset < bytes.size; offset += WRITE_CHUNK_SIZE) {
        struct span chunk = {bytes.data + offset, min_size(WRITE_CHUNK_SIZE, bytes.size - offset)};
        file->crc32 = libdeflate_crc32(file->crc32, chunk.data, chunk.size);
        if (file->fd >= 0 && !file_write_all(file->fd, chunk, file->output->path, error))
            return false;
        file->size += chunk.size;
        if (file->size % SYNC_INTERVAL_SIZE >= chunk.size)
            continue;
        rebuild_input_drop_pages(file->input);
        if (file->fd >= 0)
            early_sync_start(&file->sync, file->fd);
    }
    return true;
}

static bool flush_pending(struct output_file *file, struct error *error)
{
    struct span pending = buffer_span(&file->pending);
    file->pending.size = 0;
    return buffer_check(&file->pending, error) && write_through(file, pending, error);
}

static bool write_bytes(void *context, struct span bytes, struct error *error)
{
    struct output_file *file = context;
    if (bytes.size >= MIN_UNBUFFERED_SIZE)
        return flush_pending(file, error) && write_through(file, bytes, error);
    buffer_append(&file->pending, bytes.data, bytes.size);
    return file->pending.size < WRITE_CHUNK_SIZE / 2 || flush_pending(file, error);
}

void output_file_init(struct output_file *file, const struct rebuild_input *input,
                      size_t output_index, bool is_archive)
{
    *file = (struct output_file){
        .output = input->patch->outputs[output_index],
        .input = input,
        .fd = input->files ? input->files[output_index] : -1,
        .is_archive = is_archive,
    };
    zip_writer_init(&file->zip_writer, write_bytes, file);
}

void output_file_free(struct output_file *file)
{
    early_sync_wait(&file->sync);
    zip_writer_free(&file->zip_writer);
    buffer_free(&file->pending);
}

bool output_file_append(struct output_file *file, const char *entry_name, struct span bytes,
                        struct error *error)
{
    return file->is_archive ? zip_writer_add(&file->zip_writer, entry_name, bytes, true, error)
                            : write_bytes(file, bytes, error);
}

bool output_file_copy_entry(struct output_file *file, const struct zip *zip,
                            const struct zip_entry *entry, bool extract, struct error *error)
{
    if (!extract)
        return zip_writer_copy(&file->zip_writer, zip, entry, error);
    CLEANUP(buffer_free) struct buffer bytes = {};
    return zip_extract(zip, entry, &bytes, error) &&
           output_file_append(file, entry->name, buffer_span(&bytes), error);
}

bool output_file_finish(struct output_file *file, struct error *error)
{
    bool ok = (!file->is_archive || zip_writer_finish(&file->zip_writer, error)) &&
              flush_pending(file, error);
    buffer_free(&file->pending);
    return ok;
}

static bool derive_directory_name(const Patchd__StagedPatch *staged,
                                  char name[PATCH_DIRECTORY_SIZE], struct error *error)
{
    CLEANUP(buffer_free) struct buffer bytes = {};
    message_append(&bytes, staged);
    uint8_t hash[crypto_generichash_BYTES];
    crypto_generichash(hash, sizeof hash, bytes.data, bytes.size, nullptr, 0);
    text_format(name, PATCH_DIRECTORY_SIZE, "patch-%08" PRIx32, load_u32(hash));
    return buffer_check(&bytes, error);
}

Patchd__StagedPatch *output_files_describe(const Patchd__Patch *patch, struct output_file *files,
                                           size_t count, const char *directory,
                                           struct span loader_data, struct error *error)
{
    Patchd__StagedFile *messages = calloc(count + 1, sizeof *messages);
    Patchd__StagedPatch staged = PATCHD__STAGED_PATCH__INIT;
    staged.number = patch->number;
    staged.loader = patch->loader;
    staged.loader_data = span_to_field(loader_data);
    staged.files = calloc(count + 1, sizeof(Patchd__StagedFile *));
    bool ok = (messages && staged.files) || FAIL_MEMORY(error);
    for (size_t i = 0; ok && i < count; i++) {
        const Patchd__Output *output = files[i].output;
        if (!output)
            continue;
        errno = early_sync_wait(&files[i].sync);
        ok = !errno || FAIL_ERRNO(error, "cannot sync %s", output->path);
        patchd__staged_file__init(&messages[i]);
        messages[i].path = output->path;
        messages[i].size = files[i].size;
        messages[i].crc32 = files[i].crc32;
        messages[i].role = output->role;
        messages[i].split = output->split;
        staged.files[staged.n_files++] = &messages[i];
    }
    char name[PATCH_DIRECTORY_SIZE];
    ok = ok && (directory || derive_directory_name(&staged, name, error));
    staged.directory = directory ? (char *)directory : name;
    Patchd__StagedPatch *copy = ok ? message_copy(&staged, error) : nullptr;
    free(staged.files);
    free(messages);
    return copy;
}
