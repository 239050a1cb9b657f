/* The lower bound for a rebuild on one core: inflates the old entries that changed, hashes the new
 * ones, and writes and syncs the staged files. Prints the elapsed seconds.
 *
 * usage: floor OLD.apk NEW.apk DIRECTORY STAGED_FILE... */
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "format/apk/apk.h"

static struct error error;
static double seconds;

static void require(bool ok)
{
    if (ok)
        return;
    fprintf(stderr, "floor: %s\n", error.message);
    exit(EXIT_FAILURE);
}

static double get_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void open_zip(const char *path, struct zip *zip)
{
    struct span bytes;
    require(file_map(path, &bytes, &error) && zip_open(bytes, zip, &error));
}

static void inflate_and_hash(const struct zip *old, const struct zip *new)
{
    CLEANUP(buffer_free) struct buffer old_contents = {};
    CLEANUP(buffer_free) struct buffer new_contents = {};
    for (const struct zip_entry *entry = new->entries; entry < new->entries + new->count; entry++) {
        const struct zip_entry *source = zip_find(old, entry->name);
        if (!apk_entry_is_content(entry) || (source && source->crc32 == entry->crc32))
            continue;
        old_contents.size = new_contents.size = 0;
        require(zip_extract(new, entry, &new_contents, &error));
        double start = get_seconds();
        require(!source || zip_extract(old, source, &old_contents, &error));
        uint8_t hash[crypto_generichash_BYTES];
        crypto_generichash(hash, sizeof hash, new_contents.data, new_contents.size, nullptr, 0);
        seconds += get_seconds() - start;
    }
}

static void write_and_sync(const char *directory, const char *path)
{
    CLEANUP(buffer_free) struct buffer bytes = {};
    require(file_read(path, SIZE_MAX / 2, &bytes, &error));
    double start = get_seconds();
    AUTO_CLOSE int fd = open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    require(fd >= 0 || FAIL_ERRNO(&error, "cannot create a file in %s", directory));
    require(file_write_all(fd, buffer_span(&bytes), directory, &error));
    require(!fsync(fd) || FAIL_ERRNO(&error, "cannot sync a file in %s", directory));
    seconds += get_seconds() - start;
}

int main(int argc, char **argv)
{
    if (argc < 4 || sodium_init() < 0)
        return EXIT_FAILURE;
    struct zip old, new;
    open_zip(argv[1], &old);
    open_zip(argv[2], &new);
    inflate_and_hash(&old, &new);
    for (int i = 4; i < argc; i++)
        write_and_sync(argv[3], argv[i]);
    printf("%f\n", seconds);
    zip_close(&old);
    zip_close(&new);
    return EXIT_SUCCESS;
}
