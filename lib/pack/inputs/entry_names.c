#include "pack/inputs/entry_names.h"

#include <elf.h>
#include <fnmatch.h>

#include "base/text.h"

const struct abi abis[ABI_COUNT] = {
    {"arm64-v8a", ELFCLASS64, EM_AARCH64}, {"armeabi-v7a", ELFCLASS32, EM_ARM},
    {"armeabi", ELFCLASS32, EM_ARM},       {"x86_64", ELFCLASS64, EM_X86_64},
    {"x86", ELFCLASS32, EM_386},           {"riscv64", ELFCLASS64, EM_RISCV},
    {"mips64", ELFCLASS64, EM_MIPS},       {"mips", ELFCLASS32, EM_MIPS},
};

bool is_dex_name(const char *entry_name)
{
    if (!text_starts_with(entry_name, "classes"))
        return false;
    const char *number = entry_name + strlen("classes");
    return text_equal(number + strspn(number, "0123456789"), ".dex");
}

const char *format_dex_entry_name(size_t number, char name[DEX_ENTRY_NAME_SIZE])
{
    /* A precision of 0 formats the value 0 as an empty string. */
    text_format(name, DEX_ENTRY_NAME_SIZE, "classes%.0zu.dex", number > 1 ? number : 0);
    return name;
}

bool is_library_name(const char *entry_name)
{
    return fnmatch("lib/*/*.so", entry_name, FNM_PATHNAME) == 0 ||
           fnmatch("lib/*/*.so.[0-9]*", entry_name, FNM_PATHNAME) == 0;
}

const struct abi *find_library_abi(const char *entry_name)
{
    const char *directory = entry_name + strlen("lib/");
    size_t length = strcspn(directory, "/");
    for (size_t i = 0; i < ABI_COUNT; i++)
        if (strlen(abis[i].name) == length && memcmp(abis[i].name, directory, length) == 0)
            return &abis[i];
    return nullptr;
}
