/* Validation of untrusted names that become path components. Sizes include the NUL. */
#pragma once

#include <stdbool.h>

enum {
    PACKAGE_NAME_SIZE = 256,
    STAGED_PATH_SIZE = 256,
    PATCH_DIRECTORY_SIZE = sizeof "patch-12345678",
    TINKER_VERSION_SIZE = 33,
};

/* Android's rule: dot-separated parts, each matching [A-Za-z][A-Za-z0-9_]*. */
bool name_is_package(const char *name);
/* A relative path of at most 8 printable parts, none empty or starting with a dot. */
bool name_is_staged_path(const char *path);
/* patch-<8 lower-case hex digits> */
bool name_is_patch_directory(const char *name);
/* 32 lower-case hex digits: the MD5 that identifies a patch to Tinker. */
bool name_is_tinker_version(const char *name);
