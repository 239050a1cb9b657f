/* A scratch directory for a test's files. */
#pragma once

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/deadline.h"
#include "base/file.h"
#include "base/text.h"
#include "staging/tree.h"
#include "unit.h"

struct scratch {
    char path[64];
    int fd;
};

static inline struct scratch scratch_create(void)
{
    struct scratch scratch = {"scratch-XXXXXX", -1};
    assert_non_null(mkdtemp(scratch.path));
    scratch.fd = open(scratch.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return scratch;
}

static inline void scratch_remove(struct scratch *scratch)
{
    close(scratch->fd);
    assert_true(tree_remove(AT_FDCWD, scratch->path, NO_DEADLINE));
}

static inline void scratch_write(int directory, const char *name, const char *text)
{
    struct error error;
    struct span bytes = {(const uint8_t *)text, strlen(text)};
    assert_ok(file_replace(directory, name, bytes, 0600, UNSYNCED, &error));
}

static inline bool scratch_contains(int directory, const char *path)
{
    return faccessat(directory, path, F_OK, 0) == 0;
}
