/* Streams a zip that Android can map: stored entries are aligned to 4 bytes, or to 16 KiB if they
 * are libraries or at least 1 MiB. Timestamps are fixed, so the output is deterministic, except
 * that deflated data depends on the libdeflate version. The archive must stay under 4 GiB, and the
 * caller must not repeat a name. */
#pragma once

#include "format/zip/zip.h"

/* Receives the archive's bytes in order. */
typedef bool (*zip_sink)(void *context, struct span bytes, struct error *error);

struct zip_writer {
    zip_sink sink;
    void *context;
    uint64_t offset;
    uint64_t entry_count;
    struct buffer directory;
    struct buffer header;
    struct libdeflate_compressor *deflater;
};

void zip_writer_init(struct zip_writer *writer, zip_sink sink, void *context);
/* Copies the entry's packed bytes, without inflating them or checking the CRC. */
[[nodiscard]] bool zip_writer_copy(struct zip_writer *writer, const struct zip *source,
                                   const struct zip_entry *entry, struct error *error);
/* Adds an entry. Unless `stored` is set, deflates it at the fastest level. */
[[nodiscard]] bool zip_writer_add(struct zip_writer *writer, const char *name, struct span contents,
                                  bool stored, struct error *error);
/* Writes the central directory. */
[[nodiscard]] bool zip_writer_finish(struct zip_writer *writer, struct error *error);
void zip_writer_free(struct zip_writer *writer);

/* A sink whose context is a struct buffer. */
[[nodiscard]] bool zip_append_to_buffer(void *buffer, struct span bytes, struct error *error);
