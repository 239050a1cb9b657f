#include "libraries.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "format/elf/reader.h"

struct library {
    const char *path;
    const char *name;
    struct span bytes;
    void *handle;
};

/* In order of preference. A 32-bit ARM process also runs apps that have only armeabi libraries. */
static const char *const process_abis[] = {
#if defined(__aarch64__)
    "arm64-v8a",
#elif defined(__arm__)
    "armeabi-v7a",
    "armeabi",
#elif defined(__x86_64__)
    "x86_64",
#elif defined(__i386__)
    "x86",
#elif defined(__riscv)
    "riscv64",
#endif
};

/* Returns the library's file name, or NULL unless `file` is a library for `abi`. */
static const char *get_library_name(const struct patchd_patch *patch,
                                    const struct patchd_file *file, const char *abi)
{
    char prefix[32];
    text_format(prefix, sizeof prefix, "/lib/%s/", abi);
    const char *relative_path = file->path + strlen(patch->directory);
    return file->role == PATCHD_LIBRARY && text_starts_with(relative_path, prefix)
               ? relative_path + strlen(prefix)
               : NULL;
}

static const struct patchd_file *find_first_library(const struct patchd_patch *patch,
                                                    const char **abi)
{
    for (size_t abi_index = 0; abi_index < COUNT_OF(process_abis); abi_index++) {
        *abi = process_abis[abi_index];
        for (size_t i = 0; i < patch->file_count; i++)
            if (get_library_name(patch, &patch->files[i], *abi))
                return &patch->files[i];
    }
    return NULL;
}

const char *libraries_get_abi(const struct patchd_patch *patch)
{
    const char *abi;
    return find_first_library(patch, &abi) ? abi : NULL;
}

bool libraries_check(const struct patchd_patch *patch, struct error *error)
{
    /* All have the same SELinux label and mount, so checking the first is enough. */
    const char *abi;
    const struct patchd_file *first = find_first_library(patch, &abi);
    if (!first)
        return true;
    CLEANUP(file_unmap) struct span bytes = {0};
    return file_map(first->path, &bytes, error) &&
           (!bytes.size || mprotect((void *)bytes.data, 1, PROT_READ | PROT_EXEC) == 0 ||
            FAIL_ERRNO(error, "this app may not execute %s from its data directory",
                       get_library_name(patch, first, abi)));
}

static bool depends_on(const struct library *library, const char *name)
{
    struct elf_file elf;
    return elf_parse_header(library->bytes, &elf) && elf_needs_library(&elf, name);
}

/* Apps also ship data and DSP firmware under library names. */
static bool is_loadable(struct span bytes)
{
    extern const ElfW(Ehdr) __ehdr_start; // NOLINT: the linker defines it as this module's header
    struct elf_file elf;
    return elf_parse_header(bytes, &elf) && !elf.is_header_truncated &&
           elf.machine == __ehdr_start.e_machine;
}

/* Returns an unopened library whose dependencies among `libraries` are all open, or NULL. */
static struct library *find_next_library(struct library *libraries, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        bool ready = !libraries[i].handle;
        for (size_t other = 0; ready && other < count; other++)
            ready = libraries[other].handle || !depends_on(&libraries[i], libraries[other].name);
        if (ready)
            return &libraries[i];
    }
    return NULL;
}

static bool open_libraries(struct library *libraries, size_t count, struct error *error)
{
    for (size_t i = count; i-- > 0;) {
        if (!file_map(libraries[i].path, &libraries[i].bytes, error))
            return false;
        if (!is_loadable(libraries[i].bytes)) {
            struct library data_file = libraries[i];
            libraries[i] = libraries[--count];
            libraries[count] = data_file;
        }
    }
    for (size_t opened = 0; opened < count; opened++) {
        struct library *next = find_next_library(libraries, count);
        if (!next)
            return FAIL(error, ERROR_UNSUPPORTED, "its libraries have a dependency cycle");
        next->handle = dlopen(next->path, RTLD_NOW);
        if (!next->handle)
            return FAIL(error, ERROR_REFUSED, "the linker refused %s: %s", next->name, dlerror());
    }
    return true;
}

bool libraries_preload(const struct patchd_patch *patch, struct error *error)
{
    AUTO_FREE ARRAY_OF(struct library) libraries = {0};
    const char *abi = libraries_get_abi(patch);
    for (size_t i = 0; abi && i < patch->file_count; i++) {
        const char *name = get_library_name(patch, &patch->files[i], abi);
        if (name)
            array_push(&libraries, (struct library){.path = patch->files[i].path, .name = name});
    }
    bool ok =
        array_check(&libraries, error) && open_libraries(libraries.items, libraries.count, error);
    FOR_EACH (library, &libraries) {
        file_unmap(&library->bytes);
        if (!ok && library->handle)
            dlclose(library->handle);
    }
    return ok;
}
