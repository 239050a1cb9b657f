#include <inttypes.h>

#include "cli/commands/commands.h"
#include "cli/print.h"
#include "pack/inputs/build.h"
#include "pack/inputs/resource_mapping.h"

static bool open_table(const struct apk *apk, const struct resource_mapping *mapping,
                       struct resource_table *table, struct error *error)
{
    if (!resource_table_open(&apk->zip, table, error) ||
        !resource_mapping_apply(mapping, table, error))
        return false;
    if (resource_table_has_collapsed_names(table))
        return FAIL(error, ERROR_UNSUPPORTED,
                    "its resource names are collapsed: give --resource-mapping with the file from "
                    "aapt2's --save-obfuscation-map or --emit-ids, or use the APK from before "
                    "`aapt2 optimize`");
    return !table->is_obfuscated ||
           FAIL(error, ERROR_UNSUPPORTED,
                "its resource names are obfuscated: give --resource-mapping with the obfuscator's "
                "mapping, or use the APK from before obfuscation");
}

/* Prints the resources of `table`, except those that an earlier element of `tables` also has. */
static void print_ids(const struct resource_table *tables, const struct resource_table *table)
{
    for (size_t i = 0; i < table->resources.count; i++) {
        const struct resource *resource = &table->resources.items[i];
        const struct resource_table *first = tables;
        while (!resource_table_get_name(first, resource->id))
            first++;
        if (first == table)
            print_line("%s = 0x%08" PRIx32, resource->name, resource->id);
    }
}

static enum exit_status run_stable_ids(const struct arguments *arguments)
{
    const char *path = arguments->operands[0];
    struct error error;
    struct build build;
    struct resource_mapping mapping = {};
    bool ok = build_open(path, &build, &error) &&
              resource_mapping_open(flag_get_text(arguments, "resource-mapping"), &build, &mapping,
                                    &error);
    struct resource_table *tables = xcalloc(build.count, sizeof *tables);
    for (size_t i = 0; ok && i < build.count; i++)
        ok =
            open_table(&build.apks[i], &mapping, &tables[i], &error) || FAIL_IN(&error, "%s", path);
    for (size_t i = 0; ok && i < build.count; i++)
        print_ids(tables, &tables[i]);
    for (size_t i = 0; i < build.count; i++)
        resource_table_close(&tables[i]);
    free(tables);
    resource_mapping_close(&mapping);
    build_close(&build);
    return ok ? EXIT_DONE : print_failure(&error);
}

static const struct flag flags[] = {
    {.name = "resource-mapping",
     .value = "FILE",
     .help = "the original resource names of an obfuscated build"},
    {},
};

const struct command stable_ids_command = {
    .name = "stable-ids",
    .synopsis = "OLD.apk [--resource-mapping FILE]",
    .summary = "List a build's resource ids, for aapt2's --stable-ids",
    .details = "Save the output, and link the fix with it, so that every resource keeps its id.\n"
               "OLD.apk may also be a directory with a base APK and its splits.\n",
    .flags = {flags},
    .required_operand = "OLD.apk",
    .max_operands = 1,
    .run = run_stable_ids,
};
