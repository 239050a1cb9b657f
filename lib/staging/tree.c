#include "staging/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/deadline.h"
#include "base/file.h"
#include "base/text.h"

enum { DIRECTORY_FLAGS = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };

static int report_open_error(const char *name, const char *kind, struct error *error)
{
    if (errno == ELOOP || errno == ENOTDIR || errno == ENXIO) {
        error_set(error, ERROR_REFUSED, "%s is a link or something else that is not a %s", name,
                  kind);
        return -1;
    }
    error_set_errno(error, "cannot open %s", name);
    if (error->os_error == ENOENT)
        error->code = ERROR_NOT_FOUND;
    return -1;
}

int tree_open_directory(int parent, const char *name, enum tree_mode mode, struct error *error)
{
    int fd = openat(parent, name, DIRECTORY_FLAGS);
    if (fd < 0 && errno == ENOENT && mode == TREE_CREATE) {
        if (mkdirat(parent, name, 0700) && errno != EEXIST) {
            error_set_errno(error, "cannot create %s", name);
            return -1;
        }
        fd = openat(parent, name, DIRECTORY_FLAGS);
    }
    return fd >= 0 ? fd : report_open_error(name, "directory", error);
}

int tree_open_parent(int root, const char *path, enum tree_mode mode, const char **leaf,
                     struct error *error)
{
    int directory = -1;
    *leaf = path;
    for (const char *slash; (slash = strchr(*leaf, '/')); *leaf = slash + 1) {
        char name[NAME_MAX + 1];
        text_format(name, sizeof name, "%.*s", (int)(slash - *leaf), *leaf);
        int child = tree_open_directory(directory < 0 ? root : directory, name, mode, error);
        file_close(&directory);
        if (child < 0)
            return -1;
        directory = child;
    }
    return directory >= 0 ? directory : tree_open_directory(root, ".", TREE_EXISTING, error);
}

int tree_open_file(int root, const char *path, uint64_t *size, struct error *error)
{
    const char *leaf = path;
    int parent =
        strchr(path, '/') ? tree_open_parent(root, path, TREE_EXISTING, &leaf, error) : root;
    if (parent < 0)
        return -1;
    int fd = openat(parent, leaf, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0) {
        report_open_error(path, "regular file", error);
    } else if (fstat(fd, &status) || !S_ISREG(status.st_mode)) {
        error_set(error, ERROR_REFUSED, "%s is not a regular file", path);
        file_close(&fd);
    } else {
        *size = (uint64_t)status.st_size;
    }
    if (parent != root)
        close(parent);
    return fd;
}

static DIR *open_listing(int parent, const char *name)
{
    int fd = openat(parent, name, DIRECTORY_FLAGS);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing && fd >= 0)
        close(fd);
    return listing;
}

DIR *tree_open_listing(int directory)
{
    return open_listing(directory, ".");
}

const char *tree_read_name(DIR *listing)
{
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            return entry->d_name;
    return NULL;
}

void tree_close_listing(DIR **listing)
{
    if (*listing)
        closedir(*listing);
}

static bool remove_leaf(int parent, const char *name)
{
    return unlinkat(parent, name, 0) == 0 || errno == ENOENT ||
           unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

/* Empties `child` of `top`: unlinks its files and moves its subtrees up into `top`. Returns whether
 * anything changed. */
static bool flatten_child(int top, const char *child, int64_t deadline)
{
    AUTO_CLOSE_LISTING DIR *listing = open_listing(top, child);
    if (!listing)
        return false;
    int fd = dirfd(listing);
    bool progress = false;
    for (const char *name; deadline_get_remaining(deadline) && (name = tree_read_name(listing));) {
        struct stat status;
        char moved_name[32];
        if (remove_leaf(fd, name)) {
            progress = true;
        } else if (fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
            text_format(moved_name, sizeof moved_name, ".%" PRIu64, (uint64_t)status.st_ino);
            progress |= renameat(fd, name, top, moved_name) == 0;
        }
    }
    return progress;
}

bool tree_remove(int parent, const char *name, int64_t deadline)
{
    if (remove_leaf(parent, name))
        return true;
    DIR *top = open_listing(parent, name);
    if (!top)
        return false;
    for (bool progress = true; progress; rewinddir(top)) {
        progress = false;
        for (const char *child; deadline_get_remaining(deadline) && (child = tree_read_name(top));)
            progress |=
                remove_leaf(dirfd(top), child) || flatten_child(dirfd(top), child, deadline);
    }
    closedir(top);
    return remove_leaf(parent, name);
}

bool tree_lock(int fd, int operation, int64_t deadline)
{
    while (flock(fd, operation | LOCK_NB)) {
        if (errno != EWOULDBLOCK || !deadline_get_remaining(deadline))
            return false;
        poll(NULL, 0, 1);
    }
    return true;
}
