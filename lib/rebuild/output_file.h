/* Writes the files of a patch directory, plain or zip, and describes them for staging. Different
 * files may be written from different threads. */
#pragma once

#include "format/zip/zip_writer.h"
#include "rebuild/early_sync.h"
#include "rebuild/input.h"
#include "record.pb-c.h"

struct output_file {
    const Patchd__Output *output; /* nullptr if this output is skipped */
    const struct rebuild_input *input;
    int fd; /* -1 to compute only `size` and `crc32` */
    bool is_archive;
    uint64_t size;
    uint32_t crc32;
    size_t written_task_count; /* maintained by the task scheduler */
    struct zip_writer zip_writer;
    struct buffer pending; /* small writes that are not yet flushed */
    struct early_sync sync;
};

/* `output_index` indexes input->patch->outputs. `file` must not be moved afterwards. */
void output_file_init(struct output_file *file, const struct rebuild_input *input,
                      size_t output_index, bool is_archive);
/* Accepts a file that is finished, failed or zeroed. */
void output_file_free(struct output_file *file);

/* Appends `bytes` to a plain file, or adds them to an archive as the entry `entry_name`. The entry
 * is stored, because deflating would take longer than the rest of the rebuild. */
[[nodiscard]] bool output_file_append(struct output_file *file, const char *entry_name,
                                      struct span bytes, struct error *error);
/* Copies `entry` of `zip` to an archive: extracted and stored if `extract`, or else as it is. */
[[nodiscard]] bool output_file_copy_entry(struct output_file *file, const struct zip *zip,
                                          const struct zip_entry *entry, bool extract,
                                          struct error *error);
/* Writes an archive's central directory, and flushes the file. */
[[nodiscard]] bool output_file_finish(struct output_file *file, struct error *error);

/* Waits for the early syncs, and returns a message for message_free that lists the `files` that
 * were not skipped. If `directory` is nullptr, the directory is named after the hash of that
 * message. */
[[nodiscard]] Patchd__StagedPatch *
output_files_describe(const Patchd__Patch *patch, struct output_file *files, size_t count,
                      const char *directory, struct span loader_data, struct error *error);
