#include "staging/tinker_state.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/deadline.h"
#include "base/file.h"
#include "base/text.h"
#include "staging/tree.h"

#define LOCK_FILE "info.lock"

enum { MAX_STATE_SIZE = 4096 };

const char *const tinker_state_names[TINKER_STATE_NAME_COUNT] = {"patch_meta.info", "patch.info"};

int tinker_state_lock(int tinker, int64_t deadline, struct error *error)
{
    int fd =
        openat(tinker, LOCK_FILE, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (fd < 0) {
        error_set_errno(error, "cannot open Tinker's " LOCK_FILE);
        return -1;
    }
    while (fd >= 0 &&
           fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET})) {
        if (errno != EAGAIN && errno != EACCES)
            error_set_errno(error, "cannot lock Tinker's " LOCK_FILE);
        else if (!deadline_get_remaining(deadline))
            error_set(error, ERROR_TIMEOUT, "the app keeps Tinker's " LOCK_FILE " locked");
        else if (poll(NULL, 0, 1) <= 0)
            continue;
        file_close(&fd);
    }
    return fd;
}

/* Looks up `key` in a Java properties file. Escapes are not decoded: these values have none. */
static bool find_value(const char *text, const char *key, char value[TINKER_VERSION_SIZE])
{
    for (const char *line = text; *line; line += strcspn(line, "\r\n")) {
        line += strspn(line, " \t\r\n");
        if (!text_starts_with(line, key) || line[strlen(key)] != '=')
            continue;
        line += strlen(key) + 1;
        return text_format(value, TINKER_VERSION_SIZE, "%.*s", (int)strcspn(line, "\r\n"), line);
    }
    return false;
}

static bool is_set(const char *text, const char *key)
{
    char value[TINKER_VERSION_SIZE];
    return find_value(text, key, value) && *value && !text_equal(value, "0");
}

static bool parse_state(const char *text, struct tinker_state *state)
{
    char value[TINKER_VERSION_SIZE];
    if (!find_value(text, "old", state->old_version) ||
        !find_value(text, "new", state->new_version) || !find_value(text, "dir", value))
        return false;
    state->protected_app = is_set(text, "is_protected_app");
    state->removing =
        is_set(text, "is_remove_new_version") ||
        (find_value(text, "version_to_remove", value) && text_equal(value, state->new_version));
    return name_is_tinker_version(state->new_version) &&
           (!*state->old_version || name_is_tinker_version(state->old_version));
}

/* Returns false for a damaged file, which a power loss can cause, since Tinker writes in place. */
static bool read_file(int tinker, const char *name, struct tinker_state *state)
{
    *state = (struct tinker_state){0};
    struct error error;
    uint64_t size;
    AUTO_CLOSE int fd = tree_open_file(tinker, name, &size, &error);
    if (fd < 0)
        return error.code == ERROR_NOT_FOUND;
    char text[MAX_STATE_SIZE + 1] = "";
    return size <= MAX_STATE_SIZE && file_read_at(fd, 0, text, (size_t)size, name, &error) &&
           parse_state(text, state);
}

static bool states_equal(const struct tinker_state *a, const struct tinker_state *b)
{
    return text_equal(a->old_version, b->old_version) &&
           text_equal(a->new_version, b->new_version) && a->removing == b->removing &&
           a->protected_app == b->protected_app;
}

struct tinker_state tinker_state_read(int tinker, const struct tinker_state *written)
{
    for (size_t i = 0; i < TINKER_STATE_NAME_COUNT; i++) {
        struct tinker_state state;
        if (read_file(tinker, tinker_state_names[i], &state) && !states_equal(&state, written))
            return state;
    }
    return *written;
}

static bool write_file(int tinker, const char *name, const struct tinker_state *state,
                       struct error *error)
{
    if (!*state->new_version)
        return (!unlinkat(tinker, name, 0) && !fsync(tinker)) ||
               FAIL_ERRNO(error, "cannot remove %s", name);
    /* Each release of the loader needs all of its own keys, and skips the others. */
    char text[512];
    /* Removing a version that is not `old` ends no process. is_remove_interpret_oat_dir makes the
     * main process end the others, in the releases that have this key. */
    bool end_processes = state->removing && !*state->old_version;
    text_format(text, sizeof text,
                "old=%s\nnew=%s\ndir=odex\nprint=\nis_protected_app=%d\nuse_custom_file_patch=0\n"
                "version_to_remove=%s\nis_remove_new_version=%d\nis_remove_interpret_oat_dir=%d\n",
                state->old_version, state->new_version, state->protected_app,
                state->removing ? state->new_version : "", state->removing, end_processes);
    return file_replace(tinker, name, (struct span){(const uint8_t *)text, strlen(text)}, 0600,
                        SYNCED, error);
}

bool tinker_state_write(int tinker, const struct tinker_state *state, struct error *error)
{
    bool ok = true;
    for (size_t i = 0; i < TINKER_STATE_NAME_COUNT; i++) {
        struct tinker_state found;
        if (!read_file(tinker, tinker_state_names[i], &found) || !states_equal(&found, state))
            ok = write_file(tinker, tinker_state_names[i], state, error) && ok;
    }
    return ok;
}
