/* Operations on a directory tree that an untrusted process may change concurrently. None follows a
 * symbolic link or blocks on a FIFO. */
#pragma once

#include <dirent.h>
#include <stdint.h>

#include "base/error.h"

enum tree_mode { TREE_EXISTING, TREE_CREATE };

/* These return a descriptor or -1. A missing file is ERROR_NOT_FOUND; a symbolic link or a wrong
 * file type is ERROR_REFUSED. */
int tree_open_directory(int parent, const char *name, enum tree_mode mode, struct error *error);
/* Opens the parent directory of `path`, and sets `leaf` to the last component of `path`. */
int tree_open_parent(int root, const char *path, enum tree_mode mode, const char **leaf,
                     struct error *error);
/* Opens a regular file for reading. */
int tree_open_file(int root, const char *path, uint64_t *size, struct error *error);

/* Returns a directory stream with its own descriptor, for closedir; or NULL. */
DIR *tree_open_listing(int directory);
/* Returns the next name other than . and .., or NULL. `listing` may be NULL. */
const char *tree_read_name(DIR *listing);
void tree_close_listing(DIR **listing);
#define AUTO_CLOSE_LISTING CLEANUP(tree_close_listing)

/* Removes a tree of any depth, using a fixed number of descriptors. Returns false if part of it
 * remains, as after `deadline`. */
bool tree_remove(int parent, const char *name, int64_t deadline);

/* flock() with a deadline. */
bool tree_lock(int fd, int operation, int64_t deadline);
