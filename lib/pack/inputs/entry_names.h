/* Parses and formats the names of the APK entries that are dex files or native libraries. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define ASSETS_DIRECTORY "assets/"
#define RESOURCES_DIRECTORY "res/"

struct abi {
    const char *name;
    uint8_t elf_class;
    uint16_t machine;
};

constexpr size_t ABI_COUNT = 8;
constexpr size_t DEX_ENTRY_NAME_SIZE = 32;
extern const struct abi abis[ABI_COUNT];

/* Whether `entry_name` is classes.dex, classes2.dex, and so on. */
bool is_dex_name(const char *entry_name);
/* Writes classes.dex for `number` 1, classes2.dex for 2, and so on. Returns `name`. */
const char *format_dex_entry_name(size_t number, char name[DEX_ENTRY_NAME_SIZE]);
/* Whether `entry_name` is lib/<directory>/<name>.so, with or without a version suffix. */
bool is_library_name(const char *entry_name);
/* Returns the ABI that the <directory> of a library's `entry_name` names, or nullptr. */
const struct abi *find_library_abi(const char *entry_name);
