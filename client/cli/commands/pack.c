#include "pack/pack.h"

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/describe.h"
#include "cli/print.h"
#include "cli/signing/signer.h"
#include "pack/instant/instant.h"
#include "pack/instant/rename.h"

constexpr uint64_t MAX_SDK = 10000; /* the API level of Android preview builds */

static void print_diagnostic(void *, enum diagnostic_kind kind, const char *text)
{
    if (kind >= FIRST_REFUSAL)
        print_note("refused: %s [%s]", text, check_descriptions[kind].name);
    else
        print_note("%s%s", kind == DIAGNOSTIC_WARNING ? "warning: " : "", text);
}

static void print_checks()
{
    print_line("%s", "");
    print_line("Checks that --allow takes:");
    for (enum diagnostic_kind refusal = FIRST_REFUSAL; refusal < FIRST_MANDATORY_REFUSAL; refusal++)
        print_line("  %-25s %s", check_descriptions[refusal].name,
                   check_descriptions[refusal].summary);
}

static enum exit_status parse_allowed_checks(const struct arguments *arguments,
                                             struct diagnostics *diagnostics)
{
    const char *name;
    for (size_t i = 0; (name = flag_get_text_at(arguments, "allow", i)); i++) {
        enum diagnostic_kind refusal = FIRST_REFUSAL;
        while (refusal < DIAGNOSTIC_KIND_COUNT &&
               !text_equal(name, check_descriptions[refusal].name))
            refusal++;
        if (refusal < FIRST_MANDATORY_REFUSAL) {
            diagnostics->allowed_refusals[refusal] = true;
            continue;
        }
        char names[ERROR_MESSAGE_SIZE] = "";
        for (enum diagnostic_kind check = FIRST_REFUSAL; check < FIRST_MANDATORY_REFUSAL; check++)
            text_append(names, sizeof names, "%s%s", *names ? ", " : "",
                        check_descriptions[check].name);
        return fail_usage(
            arguments, "'%.64s' %s: --allow takes %s", name,
            refusal < DIAGNOSTIC_KIND_COUNT ? "cannot be overridden" : "is not a check", names);
    }
    return EXIT_DONE;
}

/* Returns all values of a repeatable flag. The caller frees `texts`. */
static struct text_list get_flag_values(const struct arguments *arguments, const char *name)
{
    struct text_list list = {.texts = xcalloc(arguments->flags.count + 1, sizeof *list.texts)};
    while ((list.texts[list.count] = flag_get_text_at(arguments, name, list.count)))
        list.count++;
    return list;
}

static bool parse_sdk_bound(const char *text, uint32_t *bound)
{
    uint64_t number = 0;
    bool ok = !*text || (text_to_number(text, MAX_SDK, &number) && number);
    *bound = (uint32_t)number;
    return ok;
}

static bool parse_sdk_range(const char *text, struct pack_request *request)
{
    char min[16];
    const char *dash = strchr(text, '-');
    return dash && text_format(min, sizeof min, "%.*s", (int)(dash - text), text) &&
           parse_sdk_bound(min, &request->min_sdk) &&
           parse_sdk_bound(dash + 1, &request->max_sdk) &&
           (request->max_sdk ? request->min_sdk <= request->max_sdk : request->min_sdk != 0);
}

static enum exit_status check_usage(const struct arguments *arguments, struct pack_request *request)
{
    bool has_loose_files = request->dexes.count || request->libraries.count || request->resources;
    bool instant = flag_is_set(arguments, "instant");
    int source_count = has_loose_files + !!request->fixed + !!request->tinker;
    if (instant && request->tinker)
        return fail_usage(arguments, "Tinker's loader cannot apply --instant");
    if (!instant && !request->dexes.count && flag_is_set(arguments, "mapping"))
        return fail_usage(arguments, "--mapping goes with --dex or --instant");
    if ((request->resource_mapping || request->fixed_resource_mapping) && !request->fixed &&
        !request->resources)
        return fail_usage(arguments, "a resource mapping goes with --fixed or --res");
    if (source_count > 1 || (!source_count && !instant))
        return fail_usage(arguments, "give one source: --fixed, --tinker, or any of --dex, --lib "
                                     "and --res");
    if (request->tinker && request->excludes.count)
        return fail_usage(arguments, "--exclude cannot change a Tinker patch, which is signed");
    for (size_t i = 0; i < request->libraries.count; i++)
        if (!strchr(request->libraries.texts[i], '='))
            return fail_usage(arguments, "--lib takes ABI=FILE, such as arm64-v8a=%s",
                              request->libraries.texts[i]);
    const char *sdk = flag_get_text(arguments, "sdk");
    if (sdk && !parse_sdk_range(sdk, request))
        return fail_usage(arguments, "--sdk takes API levels, such as 26-34, 29- or -28, not '%s'",
                          sdk);
    return signer_check_flags(arguments);
}

static bool make_bundle(const struct arguments *arguments, struct pack_request *request,
                        struct diagnostics *diagnostics, struct error *error)
{
    const char *path = flag_get_text(arguments, "output");
    CLEANUP(buffer_free) struct buffer file = {};
    CLEANUP(bundle_close) struct bundle bundle = {};
    const char *instant = flag_get_text(arguments, "instant"),
               *mapping = flag_get_text(arguments, "mapping");
    request->renamed_dexes = xcalloc(request->dexes.count + 1, sizeof *request->renamed_dexes);
    bool ok =
        (!mapping || !request->dexes.count ||
         rename_loose_dexes(request, mapping, diagnostics, request->renamed_dexes, error)) &&
        (!instant ||
         instant_build_part(request, instant, mapping, diagnostics, &request->instant, error)) &&
        pack(request, diagnostics, &file, error) && signer_sign_file(arguments, &file, error) &&
        bundle_open(buffer_span(&file), &bundle, error) && bundle_parse(&bundle, error) &&
        signer_write_file(arguments, path, buffer_span(&file), error) &&
        describe_as_text(path, &bundle, error);
    for (size_t i = 0; i < request->dexes.count; i++)
        buffer_free(&request->renamed_dexes[i]);
    free(request->renamed_dexes);
    buffer_free(&request->instant.dex);
    buffer_free(&request->instant.plan);
    return ok;
}

static enum exit_status run_pack(const struct arguments *arguments)
{
    struct pack_request request = {
        .base = flag_get_text(arguments, "base"),
        .fixed = flag_get_text(arguments, "fixed"),
        .tinker = flag_get_text(arguments, "tinker"),
        .dexes = get_flag_values(arguments, "dex"),
        .libraries = get_flag_values(arguments, "lib"),
        .resources = flag_get_text(arguments, "res"),
        .resource_mapping = flag_get_text(arguments, "resource-mapping"),
        .fixed_resource_mapping = flag_get_text(arguments, "fixed-resource-mapping"),
        .previous = flag_get_text(arguments, "previous"),
        .excludes = get_flag_values(arguments, "exclude"),
        .number = flag_get_number(arguments, "number", 0),
        .rollout_percent = (uint32_t)flag_get_number(arguments, "rollout", 100),
    };
    struct error error;
    struct diagnostics diagnostics = {.report = print_diagnostic,
                                      .force = flag_is_set(arguments, "force")};
    enum exit_status status = parse_allowed_checks(arguments, &diagnostics);
    if (status == EXIT_DONE)
        status = check_usage(arguments, &request);
    if (status == EXIT_DONE && !make_bundle(arguments, &request, &diagnostics, &error))
        status = print_failure(&error);
    free(request.dexes.texts);
    free(request.libraries.texts);
    free(request.excludes.texts);
    return status;
}

static const struct flag flags[] = {
    {.name = "number",
     .value = "N",
     .help = "the patch's number; the highest one runs",
     .required = true,
     .min = 1,
     .max = MAX_PATCH_NUMBER},
    {.name = "base",
     .value = "APK",
     .help = "the installed build: an APK, or a directory of splits",
     .required = true},
    {.name = "output", .letter = 'o', .value = "FILE", .help = "the bundle", .required = true},
    {.name = "fixed", .value = "APK", .help = "the fixed build: an APK, or a directory of splits"},
    {.name = "tinker", .value = "APK", .help = "a patch from Tinker's builder"},
    {.name = "dex",
     .value = "FILE",
     .help = "a dex file with the fixed classes",
     .repeatable = true},
    {.name = "lib", .value = "ABI=FILE", .help = "a fixed native library", .repeatable = true},
    {.name = "res", .value = "FILE", .help = "all the resources, as `aapt2 link` writes them"},
    {.name = "instant",
     .value = "FILE",
     .help = "methods to replace in the running app: a dex or an .apatch"},
    {.name = "mapping",
     .value = "FILE",
     .help = "R8's mapping.txt of the base, for --dex and --instant"},
    {.name = "resource-mapping",
     .value = "FILE",
     .help = "the original resource names of an obfuscated base"},
    {.name = "fixed-resource-mapping", .value = "FILE", .help = "the same for --fixed or --res"},
    {.name = "previous",
     .value = "BUNDLE",
     .help = "refuse to revert a change of this earlier patch"},
    {.name = "sdk",
     .value = "MIN-MAX",
     .help = "only for these API levels; either may be left out"},
    {.name = "rollout",
     .value = "PERCENT",
     .help = "the percentage of devices to start with (100)",
     .max = 100},
    {.name = "exclude",
     .value = "GLOB",
     .help = "leave these entries as the base has them",
     .repeatable = true},
    {.name = "allow",
     .value = "CHECK",
     .help = "turn one check's refusals into warnings",
     .repeatable = true},
    {.name = "force", .help = "--allow every check"},
    {},
};

const struct command pack_command = {
    .name = "pack",
    .synopsis = "SIGN --number N --base APK -o FILE SOURCE [OPTION]...",
    .summary = "Make a signed bundle from a fix",
    .details =
        "SOURCE is --fixed, or --tinker, or any of --dex, --lib and --res.\n"
        "--instant can be the source, or go beside any but --tinker.\n"
        "SIGN is --key, with --password-file if need be, or --unsigned.\n"
        "What a hot fix cannot do, such as changing the manifest, is refused item by item.\n",
    .print_appendix = print_checks,
    .flags = {flags, signer_flags},
    .run = run_pack,
};
