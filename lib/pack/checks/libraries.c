/* Checks each changed native library's ELF header, page alignment and ABI coverage. */
#include "base/text.h"
#include "format/elf/reader.h"
#include "pack/checks/checks.h"

constexpr size_t LARGE_PAGE_SIZE = 16384;

struct elf_properties {
    bool is_elf;
    uint8_t elf_class;
    uint16_t machine;
    bool supports_large_pages; /* false for 32-bit code, which 16 KB devices do not run */
};

static struct elf_properties read_elf_properties(struct span file)
{
    struct elf_file elf;
    if (!elf_parse_header(file, &elf))
        return (struct elf_properties){};
    return (struct elf_properties){true, elf.elf_class, elf.machine,
                                   elf.elf_class == ELFCLASS64 &&
                                       elf_get_load_alignment(&elf) >= LARGE_PAGE_SIZE};
}

/* Returns `expected` if the file matches it, or else the first matching ABI, or nullptr. */
static const struct abi *find_elf_abi(struct elf_properties properties, const struct abi *expected)
{
    if (properties.is_elf && expected->elf_class == properties.elf_class &&
        expected->machine == properties.machine)
        return expected;
    for (size_t i = 0; properties.is_elf && i < COUNT_OF(abis); i++)
        if (abis[i].elf_class == properties.elf_class && abis[i].machine == properties.machine)
            return &abis[i];
    return nullptr;
}

static void check_elf_properties(const struct comparison_item *item, const struct abi *abi,
                                 struct elf_properties old, struct elf_properties new,
                                 struct diagnostics *diagnostics)
{
    /* Apps ship data and DSP firmware under library names, so that the installer extracts them. */
    const struct abi *new_abi = find_elf_abi(new, abi);
    bool is_data = item->old ? find_elf_abi(old, abi) != abi : !new_abi;
    if (is_data) {
        if (!item->old)
            diagnostics_add(diagnostics, DIAGNOSTIC_WARNING,
                            "%s is not a library for any Android ABI, and is staged as a data file",
                            item->name);
    } else if (!new.is_elf)
        diagnostics_add(diagnostics, REFUSAL_LIBRARY_FORMAT, "%s is not an ELF file", item->name);
    else if (new_abi != abi)
        diagnostics_add(diagnostics, REFUSAL_LIBRARY_FORMAT,
                        "%s is built for %s (%d-bit ELF, machine %u), not for its directory's ABI",
                        item->name, new_abi ? new_abi->name : "no Android ABI",
                        new.elf_class == ELFCLASS64 ? 64 : 32, new.machine);
    else if (old.supports_large_pages && !new.supports_large_pages)
        diagnostics_add(diagnostics, REFUSAL_PAGE_ALIGNMENT,
                        "%s is no longer aligned for devices with 16 KB pages: link it with "
                        "-Wl,-z,max-page-size=16384",
                        item->name);
}

static bool check_contents(const struct comparison *comparison, const struct comparison_item *item,
                           const struct abi *abi, struct diagnostics *diagnostics,
                           struct error *error)
{
    CLEANUP(buffer_free) struct buffer old = {}, new = {};
    bool ok = item_read(comparison, item, &new, error) &&
              (!item->old || zip_extract(&comparison->base->zip, item->old, &old, error) ||
               FAIL_IN(error, "%s", comparison->base_path));
    if (ok)
        check_elf_properties(item, abi, read_elf_properties(buffer_span(&old)),
                             read_elf_properties(buffer_span(&new)), diagnostics);
    return ok;
}

/* Sets of ABIs have a bit for each element of `abis`. */
static unsigned get_abi_bit(const struct abi *abi)
{
    return abi ? 1U << (abi - abis) : 0;
}

static unsigned get_base_abis(const struct fix *fix)
{
    unsigned set = 0;
    for (size_t i = 0; i < fix->base->count; i++)
        FOR_EACH (item, &fix->comparisons[i].items)
            if (item->kind == ITEM_LIBRARY && item->old)
                set |= get_abi_bit(find_library_abi(item->name));
    return set;
}

/* Returns the ABIs in `candidates` whose library `file_name` is changed (if `changed`) or present.
 */
static unsigned find_abis_with_library(const struct fix *fix, unsigned candidates,
                                       const char *file_name, bool changed)
{
    unsigned set = 0;
    for (size_t abi = 0; abi < COUNT_OF(abis); abi++) {
        char name[STAGED_PATH_SIZE];
        text_format(name, sizeof name, "lib/%s/%s", abis[abi].name, file_name);
        for (size_t i = 0; i < fix->base->count; i++) {
            const struct comparison_item *item = comparison_find(&fix->comparisons[i], name);
            if (item && (changed ? item->changed : item->present))
                set |= get_abi_bit(&abis[abi]);
        }
    }
    return set & candidates;
}

/* Reports each library once, at the first ABI for which it changes. */
static void check_coverage(const struct fix *fix, const struct comparison_item *item,
                           const struct abi *abi, unsigned base_abis,
                           struct diagnostics *diagnostics)
{
    const char *file_name = basename(item->name);
    unsigned patched = find_abis_with_library(fix, base_abis, file_name, true);
    unsigned unpatched =
        (item->old ? find_abis_with_library(fix, base_abis, file_name, false) : base_abis) &
        ~patched;
    if (!unpatched || (patched & (get_abi_bit(abi) - 1)))
        return;
    char names[128] = "";
    for (size_t i = 0; i < COUNT_OF(abis); i++)
        if (unpatched & get_abi_bit(&abis[i]))
            text_append(names, sizeof names, "%s%s", *names ? ", " : "", abis[i].name);
    if (fix->dex_count)
        diagnostics_add(diagnostics, REFUSAL_ABI_COVERAGE,
                        "%s is not patched for %s, where the new code would run without it",
                        file_name, names);
    else
        diagnostics_add(diagnostics, DIAGNOSTIC_WARNING, "%s is not patched for %s", file_name,
                        names);
}

static bool check_library(const struct fix *fix, const struct comparison *comparison,
                          const struct comparison_item *item, unsigned base_abis,
                          struct diagnostics *diagnostics, struct error *error)
{
    const struct abi *abi = find_library_abi(item->name);
    if (!item->present) {
        diagnostics_add(
            diagnostics, REFUSAL_REMOVED_LIBRARY,
            "%s is removed, but the installed one would still load: --exclude it to keep it",
            item->name);
        return true;
    }
    if (!abi) {
        diagnostics_add(diagnostics, REFUSAL_LIBRARY_FORMAT,
                        "%s is not in the directory of an Android ABI", item->name);
        return true;
    }
    if (base_abis && !(base_abis & get_abi_bit(abi)))
        diagnostics_add(
            diagnostics, REFUSAL_LIBRARY_ABI,
            "%s would never load: the base has no libraries for %s, and Android chose the "
            "app's ABI when it was installed",
            item->name, abi->name);
    else
        check_coverage(fix, item, abi, base_abis, diagnostics);
    return check_contents(comparison, item, abi, diagnostics, error);
}

bool check_libraries(const struct fix *fix, struct diagnostics *diagnostics, struct error *error)
{
    unsigned base_abis = get_base_abis(fix);
    for (size_t i = 0; i < fix->base->count; i++)
        FOR_EACH (item, &fix->comparisons[i].items)
            if (item->kind == ITEM_LIBRARY && item->changed &&
                !check_library(fix, &fix->comparisons[i], item, base_abis, diagnostics, error))
                return false;
    return true;
}
