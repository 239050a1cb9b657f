#include "device/apk_index.h"

#include <sodium.h>
#include <sys/stat.h>

#include "base/text.h"

void apk_index_invalidate(struct apk_index *index)
{
    if (index->is_current)
        globfree(&index->paths);
    *index = (struct apk_index){};
}

size_t apk_index_find(struct apk_index *index, const char *package,
                      char *directories[MAX_APK_DIRECTORIES])
{
    if (!index->is_current)
        glob("{data,mnt/expand/*}/app/{[!~]*-*,~~*/*-*}", GLOB_BRACE | GLOB_NOSORT, nullptr,
             &index->paths);
    index->is_current = true;
    size_t count = 0;
    size_t length = strlen(package);
    for (size_t i = 0; i < index->paths.gl_pathc && count < MAX_APK_DIRECTORIES; i++) {
        /* No package name has a '-', though the random part after it may. */
        const char *name = strrchr(index->paths.gl_pathv[i], '/') + 1;
        if (text_starts_with(name, package) && name[length] == '-')
            directories[count++] = index->paths.gl_pathv[i];
    }
    return count;
}

static uint64_t get_file_signature(const char *path)
{
    struct stat status;
    if (stat(path, &status))
        return 0;
    const uint64_t attributes[] = {
        status.st_ino,
        (uint64_t)status.st_size,
        (uint64_t)status.st_ctim.tv_sec,
        (uint64_t)status.st_ctim.tv_nsec,
    };
    static const uint8_t key[crypto_shorthash_KEYBYTES];
    uint8_t hash[crypto_shorthash_BYTES];
    crypto_shorthash(hash, (const uint8_t *)attributes, sizeof attributes, key);
    return load_u64(hash);
}

uint64_t apk_index_get_signature(struct apk_index *index, const struct listed_package *listed,
                                 const Patchd__Install *install)
{
    uint64_t signature = listed->version_code * UIDS_PER_USER + listed->app_id;
    char *directories[MAX_APK_DIRECTORIES];
    size_t count = apk_index_find(index, listed->name, directories);
    for (size_t i = 0; i < count; i++) {
        char base[DEVICE_PATH_SIZE];
        text_format(base, sizeof base, "%s/base.apk", directories[i]);
        signature += get_file_signature(directories[i]) + get_file_signature(base);
    }
    for (size_t i = 0; install && i < install->n_apks; i++)
        signature += get_file_signature(install->apks[i]->path);
    return signature;
}
