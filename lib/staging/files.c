#include "staging/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <unistd.h>
#include <zlib.h>

#include "base/names.h"
#include "base/text.h"
#include "staging/tree.h"

#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"
#define VERIFIED_BOOT_FILE "patchd.checked"

enum { READ_BLOCK_SIZE = 128 << 10, COPY_BLOCK_SIZE = 2 << 20, BOOT_ID_SIZE = 36 };

/* Uses read, because a mapped file that is truncated meanwhile would raise SIGBUS. */
static bool contents_match(int fd, const Patchd__StagedFile *file)
{
    struct error unused;
    uint8_t *block = malloc(READ_BLOCK_SIZE);
    uLong crc = 0;
    bool ok = block != NULL;
    for (uint64_t offset = 0; ok && offset < file->size; offset += READ_BLOCK_SIZE) {
        size_t size =
            file->size - offset < READ_BLOCK_SIZE ? (size_t)(file->size - offset) : READ_BLOCK_SIZE;
        ok = file_read_at(fd, offset, block, size, file->path, &unused);
        crc = ok ? crc32(crc, block, (uInt)size) : 0;
    }
    free(block);
    return ok && crc == file->crc32;
}

static bool is_file_intact(int directory, const Patchd__StagedFile *file, enum check check)
{
    struct error unused;
    uint64_t size;
    AUTO_CLOSE int fd = tree_open_file(directory, file->path, &size, &unused);
    return fd >= 0 && size == file->size && (check == CHECK_SIZES || contents_match(fd, file));
}

bool files_are_intact(int directory, const Patchd__StagedPatch *patch, enum check check)
{
    for (size_t i = 0; i < patch->n_files; i++)
        if (!is_file_intact(directory, patch->files[i], check))
            return false;
    return true;
}

/* Returns true, with the boot's id in `current`, if VERIFIED_BOOT_FILE does not hold that id. */
static bool is_new_boot(int tinker, uint8_t current[BOOT_ID_SIZE])
{
    struct error unused;
    AUTO_CLOSE int current_fd = open(BOOT_ID_PATH, O_RDONLY | O_CLOEXEC);
    if (current_fd < 0 || !file_read_at(current_fd, 0, current, BOOT_ID_SIZE, "", &unused))
        return false;
    uint64_t size;
    uint8_t verified[BOOT_ID_SIZE];
    AUTO_CLOSE int verified_fd = tree_open_file(tinker, VERIFIED_BOOT_FILE, &size, &unused);
    return verified_fd < 0 || !file_read_at(verified_fd, 0, verified, BOOT_ID_SIZE, "", &unused) ||
           memcmp(verified, current, BOOT_ID_SIZE) != 0;
}

bool files_are_verified(int tinker)
{
    uint8_t current[BOOT_ID_SIZE];
    return !is_new_boot(tinker, current);
}

void files_mark_verified(int tinker)
{
    struct error unused;
    uint8_t current[BOOT_ID_SIZE];
    if (is_new_boot(tinker, current))
        file_replace(tinker, VERIFIED_BOOT_FILE, (struct span){current, BOOT_ID_SIZE}, 0400,
                     UNSYNCED, &unused);
}

static bool copy_bytes(int source_fd, int destination_fd, const Patchd__StagedFile *file,
                       struct error *error)
{
    for (off_t offset = 0; (uint64_t)offset < file->size;) {
        off_t start = offset;
        uint64_t remaining = file->size - (uint64_t)offset;
        ssize_t count = TEMP_FAILURE_RETRY(
            sendfile(destination_fd, source_fd, &offset,
                     remaining < COPY_BLOCK_SIZE ? (size_t)remaining : COPY_BLOCK_SIZE));
        if (count < 0)
            return FAIL_ERRNO(error, "cannot write %s", file->path);
        if (count == 0)
            return FAIL(error, ERROR_MALFORMED, "the rebuilt %s is cut short", file->path);
        /* Starts writeback early; files_sync provides the durability. */
        sync_file_range(destination_fd, start, count, SYNC_FILE_RANGE_WRITE);
    }
    return true;
}

static int create_file(int parent, const char *leaf, const char *path, struct error *error)
{
    /* Never reuse an existing file, which may be a hard link or mapped by a process. */
    unlinkat(parent, leaf, 0);
    int fd = openat(parent, leaf, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    if (fd < 0)
        error_set_errno(error, "cannot create %s", path);
    return fd;
}

int files_create(int directory, const char *path, struct error *error)
{
    const char *leaf;
    AUTO_CLOSE int parent = tree_open_parent(directory, path, TREE_CREATE, &leaf, error);
    return parent < 0 ? -1 : create_file(parent, leaf, path, error);
}

static bool copy_file(int source_fd, int directory, const Patchd__StagedFile *file,
                      struct error *error)
{
    const char *leaf;
    AUTO_CLOSE int parent = tree_open_parent(directory, file->path, TREE_CREATE, &leaf, error);
    if (parent < 0)
        return false;
    AUTO_CLOSE int destination_fd = create_file(parent, leaf, file->path, error);
    bool ok = destination_fd >= 0 && copy_bytes(source_fd, destination_fd, file, error);
    if (ok && !contents_match(destination_fd, file))
        ok = FAIL(error, ERROR_MALFORMED, "the rebuilt %s is damaged", file->path);
    if (!ok)
        unlinkat(parent, leaf, 0);
    return ok;
}

bool files_copy_missing(int directory, const Patchd__StagedPatch *patch, enum check check,
                        const struct file_source *source, struct error *error)
{
    for (size_t i = 0; i < patch->n_files; i++) {
        const Patchd__StagedFile *file = patch->files[i];
        if (is_file_intact(directory, file, check))
            continue;
        AUTO_CLOSE int source_fd = source->open(source->context, patch, file, error);
        if (source_fd < 0 || !copy_file(source_fd, directory, file, error))
            return false;
    }
    return files_sync(directory, patch, error);
}

static bool sync_and_close(int fd, const char *path, struct error *error)
{
    bool ok = fd >= 0 && (fsync(fd) == 0 || FAIL_ERRNO(error, "cannot sync %s", path));
    file_close(&fd);
    return ok;
}

/* Syncs each ancestor directory of `path` that is not also an ancestor of `previous`. */
static bool sync_parents(int directory, const char *path, const char *previous, struct error *error)
{
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        char parent[STAGED_PATH_SIZE];
        const char *leaf;
        text_format(parent, sizeof parent, "%.*s/", (int)(slash - path), path);
        if (!text_starts_with(previous, parent) &&
            !sync_and_close(tree_open_parent(directory, parent, TREE_EXISTING, &leaf, error),
                            parent, error))
            return false;
    }
    return true;
}

bool files_sync(int directory, const Patchd__StagedPatch *patch, struct error *error)
{
    for (size_t i = 0; i < patch->n_files; i++) {
        const char *path = patch->files[i]->path;
        uint64_t size;
        if (!sync_and_close(tree_open_file(directory, path, &size, error), path, error))
            return false;
    }
    /* After the files, because a journaling file system has then usually committed these too. */
    for (size_t i = 0; i < patch->n_files; i++)
        if (!sync_parents(directory, patch->files[i]->path, i ? patch->files[i - 1]->path : "",
                          error))
            return false;
    return fsync(directory) == 0 || FAIL_ERRNO(error, "cannot sync %s", patch->directory);
}
