#include "worker/privileges.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "staging/tree.h"

constexpr int LABEL_SIZE = 256;

int app_data_open(const char *path, uint32_t uid, struct error *error)
{
    int data_directory = tree_open_directory(AT_FDCWD, path, TREE_EXISTING, error);
    struct stat status;
    if (data_directory >= 0 && (fstat(data_directory, &status) || status.st_uid != uid)) {
        /* Transient: installd creates the directory first, and changes its owner afterwards. */
        error_set(error, ERROR_SYSTEM, "/%s does not belong to the app's uid %u", path,
                  (unsigned)uid);
        file_close(&data_directory);
    }
    return data_directory;
}

/* A new file takes its MLS categories from its creator, so ask for the directory's own label. */
static bool label_new_files(int data_directory, bool use_directory_label, struct error *error)
{
    char label[LABEL_SIZE];
    ssize_t size = fgetxattr(data_directory, "security.selinux", label, sizeof label);
    if (size < 0)
        return errno == ENODATA || errno == ENOTSUP ||
               FAIL_ERRNO(error, "cannot read the data directory's SELinux label");
    /* Writing nothing restores the default. */
    size = use_directory_label ? size : 0;
    CLEANUP(file_close) int fd = open("/proc/self/attr/fscreate", O_WRONLY | O_CLOEXEC);
    return (fd >= 0 && write(fd, label, (size_t)size) == size) ||
           FAIL_ERRNO(error, "cannot create files with the label '%.*s'", (int)size, label);
}

bool app_data_use_label(int data_directory, struct error *error)
{
    return label_new_files(data_directory, true, error);
}

/* These calls only return the previous id, so a second call checks the result. */
static bool set_filesystem_ids(uint32_t id, struct error *error)
{
    setfsgid(id);
    setfsuid(id);
    return ((uint32_t)setfsgid(id) == id && (uint32_t)setfsuid(id) == id) ||
           FAIL(error, ERROR_SYSTEM, "the worker cannot use files as uid %u", (unsigned)id);
}

bool app_data_enter(int data_directory, uint32_t uid, struct error *error)
{
    return app_data_use_label(data_directory, error) &&
           (!setgroups(0, nullptr) || FAIL_ERRNO(error, "the worker cannot leave its groups")) &&
           set_filesystem_ids(uid, error);
}

bool app_data_leave(int data_directory, struct error *error)
{
    return set_filesystem_ids(0, error) && label_new_files(data_directory, false, error);
}

bool privileges_drop(uint32_t uid, struct error *error)
{
    pid_t daemon_pid = getppid();
    /* Clear PR_SET_DUMPABLE before the uid change too, so that the app can never attach. */
    if (prctl(PR_SET_DUMPABLE, 0) ||
        (geteuid() == 0 &&
         (setgroups(0, nullptr) || setresgid(uid, uid, uid) || setresuid(uid, uid, uid))) ||
        prctl(PR_SET_DUMPABLE, 0) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_PDEATHSIG, SIGKILL))
        return FAIL_ERRNO(error, "the worker cannot become uid %u", (unsigned)uid);
    return getppid() == daemon_pid || FAIL(error, ERROR_UNREACHABLE, "the daemon has ended");
}
