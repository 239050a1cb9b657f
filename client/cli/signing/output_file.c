#include "cli/signing/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/signing/key_file.h"

static bool write_and_close(int fd, struct span bytes, const char *path, struct error *error)
{
    bool ok = file_write_all(fd, bytes, path, error) &&
              (fsync(fd) == 0 || FAIL_ERRNO(error, "cannot write %s", path));
    close(fd);
    return ok;
}

static bool check_replaceable(const char *path, struct error *error)
{
    struct span existing;
    if (!file_map(path, &existing, error))
        return error->os_error == ENOENT;
    const char *protected_type = nullptr;
    if (span_starts_with(existing, SPAN_OF("PK\3\4")))
        protected_type = "an APK or a zip";
    else if (span_starts_with(existing, SPAN_OF("\177ELF")))
        protected_type = "a library or a program";
    else if (key_file_detect(existing))
        protected_type = "a key or a signature";
    file_unmap(&existing);
    return !protected_type ||
           FAIL(error, ERROR_REFUSED, "%s is %s, and stays as it is: choose another name for -o",
                path, protected_type);
}

bool output_file_replace(const char *path, struct span bytes, struct error *error)
{
    if (!check_replaceable(path, error))
        return false;
    /* If `path` is a symbolic link, its target is replaced. */
    char resolved[PATH_MAX];
    const char *target = realpath(path, resolved) ? resolved : path;
    char temporary[PATH_MAX + sizeof ".XXXXXX"];
    text_format(temporary, sizeof temporary, "%s.XXXXXX", target);
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return FAIL_ERRNO(error, "cannot create %s", path);
    mode_t mask = umask(0);
    umask(mask);
    fchmod(fd, 0666 & ~mask);
    bool ok = write_and_close(fd, bytes, path, error) &&
              (rename(temporary, target) == 0 || FAIL_ERRNO(error, "cannot replace %s", path));
    if (!ok)
        unlink(temporary);
    return ok;
}

bool output_file_create(const char *path, struct span bytes, mode_t mode, struct error *error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return FAIL_ERRNO(error, "cannot create %s", path);
    bool ok = write_and_close(fd, bytes, path, error);
    if (!ok)
        unlink(path);
    return ok;
}
