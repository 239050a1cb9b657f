/* File I/O in the error convention. Beside a descriptor, `name` is only for error messages. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

bool file_write_all(int fd, struct span bytes, const char *name, struct error *error);
/* Reads exactly `size` bytes at `offset`. A shorter file is ERROR_MALFORMED. */
bool file_read_at(int fd, uint64_t offset, void *destination, size_t size, const char *name,
                  struct error *error);
/* Both append to `contents` until end of file, then add a NUL that `size` does not count. More
 * than `limit` bytes is ERROR_LIMIT. `fd` may be a pipe. */
bool file_read_rest(int fd, size_t limit, struct buffer *contents, const char *name,
                    struct error *error);
bool file_read(const char *path, size_t limit, struct buffer *contents, struct error *error);

/* Maps a regular file read-only. The descriptor may be closed afterwards. */
bool file_map_fd(int fd, struct span *mapping, const char *name, struct error *error);
bool file_map(const char *path, struct span *mapping, struct error *error);
void file_unmap(struct span *mapping);

enum durability { UNSYNCED, SYNCED };

/* Atomically replaces `name` in `directory` with `bytes`, by renaming <name>.new. Follows no
 * symbolic link. The caller must serialize the writers of one name. */
bool file_replace(int directory, const char *name, struct span bytes, mode_t mode,
                  enum durability durability, struct error *error);

/* Closes `*fd` unless it is negative, and sets it to -1. */
void file_close(int *fd);
#define AUTO_CLOSE CLEANUP(file_close)
