#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

enum { READ_BLOCK_SIZE = 4096 };

bool file_write_all(int fd, struct span bytes, const char *name, struct error *error)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, bytes.data + done, bytes.size - done));
        if (count < 0)
            return FAIL_ERRNO(error, "cannot write %s", name);
        done += (size_t)count;
    }
    return true;
}

bool file_read_at(int fd, uint64_t offset, void *destination, size_t size, const char *name,
                  struct error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(
            pread(fd, (uint8_t *)destination + done, size - done, (off_t)(offset + done)));
        if (count < 0)
            return FAIL_ERRNO(error, "cannot read %s", name);
        if (count == 0)
            return FAIL(error, ERROR_MALFORMED, "%s is cut short", name);
        done += (size_t)count;
    }
    return true;
}

bool file_read_rest(int fd, size_t limit, struct buffer *contents, const char *name,
                    struct error *error)
{
    size_t start = contents->size;
    while (contents->size - start <= limit) {
        if (!buffer_reserve(contents, READ_BLOCK_SIZE))
            return FAIL(error, ERROR_SYSTEM, "cannot read %s: out of memory", name);
        ssize_t count = TEMP_FAILURE_RETRY(
            read(fd, contents->data + contents->size, contents->capacity - contents->size));
        if (count < 0)
            return FAIL_ERRNO(error, "cannot read %s", name);
        if (count == 0) {
            contents->data[contents->size] = 0;
            return true;
        }
        contents->size += (size_t)count;
    }
    return FAIL(error, ERROR_LIMIT, "%s is larger than %zu bytes", name, limit);
}

bool file_read(const char *path, size_t limit, struct buffer *contents, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FAIL_ERRNO(error, "cannot open %s", path);
    struct stat status;
    if (!fstat(fd, &status) && S_ISREG(status.st_mode) && (uint64_t)status.st_size > limit)
        return FAIL(error, ERROR_LIMIT, "%s is larger than %zu bytes", path, limit);
    return file_read_rest(fd, limit, contents, path, error);
}

bool file_map_fd(int fd, struct span *mapping, const char *name, struct error *error)
{
    *mapping = SPAN_OF("");
    struct stat status;
    if (fstat(fd, &status))
        return FAIL_ERRNO(error, "cannot examine %s", name);
    if (!S_ISREG(status.st_mode))
        return FAIL(error, ERROR_MALFORMED, "%s is not a regular file", name);
    if ((uint64_t)status.st_size > SIZE_MAX / 2)
        return FAIL(error, ERROR_LIMIT, "%s is too large for this machine", name);
    if (status.st_size == 0)
        return true;
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return FAIL_ERRNO(error, "cannot map %s", name);
    *mapping = (struct span){data, (size_t)status.st_size};
    return true;
}

bool file_map(const char *path, struct span *mapping, struct error *error)
{
    *mapping = SPAN_OF("");
    /* O_NONBLOCK, so that opening a FIFO does not block. */
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return FAIL_ERRNO(error, "cannot open %s", path);
    return file_map_fd(fd, mapping, path, error);
}

void file_unmap(struct span *mapping)
{
    if (mapping->size)
        munmap((void *)mapping->data, mapping->size);
    *mapping = (struct span){0};
}

bool file_replace(int directory, const char *name, struct span bytes, mode_t mode,
                  enum durability durability, struct error *error)
{
    char temporary[NAME_MAX + 1];
    if (!text_format(temporary, sizeof temporary, "%s.new", name))
        return FAIL(error, ERROR_LIMIT, "the name %s is too long", name);
    unlinkat(directory, temporary, 0);
    int fd = openat(directory, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return FAIL_ERRNO(error, "cannot create %s", temporary);
    bool ok = file_write_all(fd, bytes, name, error);
    if (ok && durability == SYNCED && fsync(fd))
        ok = FAIL_ERRNO(error, "cannot sync %s", name);
    close(fd);
    if (ok && renameat(directory, temporary, directory, name))
        ok = FAIL_ERRNO(error, "cannot replace %s", name);
    if (!ok)
        unlinkat(directory, temporary, 0);
    else if (durability == SYNCED && fsync(directory))
        ok = FAIL_ERRNO(error, "cannot sync the directory of %s", name);
    return ok;
}

void file_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}
