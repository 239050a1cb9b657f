#include "pack/inputs/build.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/text.h"
#include "format/bundle/bundle.h"

static bool allocate_apks(struct build *build, const char *path, size_t count, struct error *error)
{
    *build = (struct build){.apks = calloc(count, sizeof *build->apks), .path = path};
    return build->apks || FAIL_MEMORY(error);
}

static bool check_same_variant(const struct build *build, const struct apk *apk,
                               struct error *error)
{
    const struct apk *first = build->apks;
    if (!text_equal(apk->package, first->package) || apk->version_code != first->version_code)
        return FAIL(error, ERROR_REFUSED,
                    "it is %s %" PRIu64 ", and another APK in its directory is %s %" PRIu64,
                    apk->package, apk->version_code, first->package, first->version_code);
    if (build_find_apk(build, apk->split) != apk)
        return FAIL(
            error, ERROR_REFUSED,
            "another APK in its directory is %s%s too: a directory holds one variant of one build",
            *apk->split ? "split " : "a base APK", apk->split);
    return true;
}

static bool add_apk(struct build *build, const char *path, struct error *error)
{
    struct span bytes;
    struct apk *apk = &build->apks[build->count];
    if (!file_map(path, &bytes, error))
        return false;
    if (!apk_open(bytes, apk, error)) {
        file_unmap(&bytes);
        return FAIL_IN(error, "%s", path);
    }
    build->count++;
    return check_same_variant(build, apk, error) || FAIL_IN(error, "%s", path);
}

/* FNM_PERIOD excludes hidden files, such as macOS's ._base.apk. */
static int is_apk_name(const struct dirent *entry)
{
    return fnmatch("*.apk", entry->d_name, FNM_PERIOD | FNM_CASEFOLD) == 0;
}

static int compare_split_names(const void *a, const void *b)
{
    return strcmp(((const struct apk *)a)->split, ((const struct apk *)b)->split);
}

static bool add_directory(struct build *build, const char *directory, struct dirent *const *names,
                          size_t count, struct error *error)
{
    if (!count)
        return FAIL(error, ERROR_NOT_FOUND, "the directory %s holds no .apk file", directory);
    if (count > MAX_SPLITS)
        return FAIL(error, ERROR_LIMIT, "the directory %s holds %zu APKs; the limit is %d",
                    directory, count, MAX_SPLITS);
    if (!allocate_apks(build, directory, count, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        char path[PATH_MAX + NAME_MAX + 1];
        text_format(path, sizeof path, "%s/%s", directory, names[i]->d_name);
        if (!add_apk(build, path, error))
            return false;
    }
    qsort(build->apks, build->count, sizeof *build->apks, compare_split_names);
    return true;
}

bool build_open_apk(const char *path, struct build *build, struct error *error)
{
    return allocate_apks(build, path, 1, error) && add_apk(build, path, error);
}

bool build_open(const char *path, struct build *build, struct error *error)
{
    *build = (struct build){};
    struct dirent **names = nullptr;
    int count = scandir(path, &names, is_apk_name, alphasort);
    if (count < 0 && errno != ENOTDIR)
        return FAIL_ERRNO(error, "cannot open %s", path);
    bool ok = count < 0 ? build_open_apk(path, build, error)
                        : add_directory(build, path, names, (size_t)count, error);
    for (int i = 0; i < count; i++)
        free(names[i]);
    free(names);
    if (ok && *build->apks->split)
        return FAIL(
            error, ERROR_REFUSED,
            "%s has split %s but no base APK: give a directory with the base and all its splits",
            path, build->apks->split);
    return ok;
}

void build_close(struct build *build)
{
    for (size_t i = 0; i < build->count; i++) {
        file_unmap(&build->apks[i].zip.bytes);
        apk_close(&build->apks[i]);
    }
    free(build->apks);
    *build = (struct build){};
}

const struct apk *build_find_apk(const struct build *build, const char *split)
{
    for (size_t i = 0; i < build->count; i++)
        if (text_equal(build->apks[i].split, split))
            return &build->apks[i];
    return nullptr;
}
