#include "base/names.h"

#include <string.h>

#include "base/text.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum { MAX_PATH_PARTS = 8 };

bool name_is_package(const char *name)
{
    if (strlen(name) >= PACKAGE_NAME_SIZE)
        return false;
    while (strspn(name, LETTERS)) {
        name += strspn(name, LETTERS "0123456789_");
        if (*name != '.')
            return !*name;
        name++;
    }
    return false;
}

bool name_is_staged_path(const char *path)
{
    char printable[STAGED_PATH_SIZE];
    if (!text_format(printable, sizeof printable, "%s", path))
        return false;
    text_make_printable(printable);
    /* A colon is the separator of the class path, which will contain this file. */
    if (!text_equal(printable, path) || strpbrk(path, ":\\"))
        return false;
    for (int parts = 0; parts < MAX_PATH_PARTS; parts++) {
        size_t length = strcspn(path, "/");
        if (!length || *path == '.')
            return false;
        if (!path[length])
            return true;
        path += length + 1;
    }
    return false;
}

bool name_is_patch_directory(const char *name)
{
    return text_starts_with(name, "patch-") && strlen(name) == PATCH_DIRECTORY_SIZE - 1 &&
           strspn(name + strlen("patch-"), "0123456789abcdef") == 8;
}

bool name_is_tinker_version(const char *name)
{
    return strspn(name, "0123456789abcdef") == TINKER_VERSION_SIZE - 1 &&
           !name[TINKER_VERSION_SIZE - 1];
}
