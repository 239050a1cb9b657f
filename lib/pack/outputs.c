#include "pack/outputs.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

/* Marks an archive that removes resources or assets. The loader must not layer it over the base,
 * where they would still be found. */
#define REMOVAL_MARKER "META-INF/patchd-removes"

PRINTF_LIKE(5, 6)
static bool start_output(struct outputs *outputs, const struct apk *base, Patchd__Role role,
                         struct error *error, const char *path_format, ...)
{
    if (outputs->count == MAX_OUTPUTS)
        return FAIL(error, ERROR_LIMIT, "the fix changes more than %d dex files and libraries",
                    MAX_OUTPUTS);
    size_t index = outputs->count++;
    struct output_names *names = &outputs->names[index];
    va_list arguments;
    va_start(arguments, path_format);
    int length = vsnprintf(names->path, sizeof names->path, path_format, arguments);
    va_end(arguments);
    if ((size_t)length >= sizeof names->path || !name_is_staged_path(names->path))
        return FAIL(error, ERROR_REFUSED, "a patch cannot hold a file named %s", names->path);
    if (role == PATCHD__ROLE__ROLE_LIBRARY) {
        const char *abi = names->path + strlen("lib/");
        text_format(names->abi, sizeof names->abi, "%.*s", (int)strcspn(abi, "/"), abi);
    }

    outputs->targets[index] = (struct target_output){
        .path = names->path,
        .abi = names->abi,
        .role = role,
        .base = base,
        .archive = role == PATCHD__ROLE__ROLE_CODE || role == PATCHD__ROLE__ROLE_RESOURCES,
    };
    Patchd__Output *message = outputs->message_pointers[index] = &outputs->messages[index];
    patchd__output__init(message);
    message->path = names->path;
    message->role = role;
    message->split = (char *)base->split;
    message->abi = names->abi;
    return true;
}

/* Appends `entry` to the most recently started output. */
static void add_entry(struct outputs *outputs, struct target_entry entry)
{
    array_push(&outputs->entries[outputs->count - 1], entry);
}

static void add_item(struct outputs *outputs, const struct comparison *comparison,
                     const struct comparison_item *item)
{
    const struct zip_entry *entry = item->changed ? item->new : item->old;
    const struct apk *source = item->changed ? comparison->fixed : comparison->base;
    add_entry(outputs,
              (struct target_entry){
                  .name = item->name,
                  .zip = entry ? &source->zip : nullptr,
                  .entry = entry,
                  .contents = item->loose,
                  .stored = !entry || entry->stored || text_equal(item->name, APK_RESOURCE_TABLE),
                  .unchanged = !item->changed,
              });
}

static bool plan_loose_dexes(struct outputs *outputs, const struct fix *fix, struct error *error)
{
    for (size_t i = 0; i < fix->dex_count; i++) {
        /* A precision of 0 formats 0 as an empty string: fix.dex, fix2.dex, ... */
        if (!start_output(outputs, fix->base->apks, PATCHD__ROLE__ROLE_DEX, error,
                          "dex/fix%.0zu.dex", i ? i + 1 : 0))
            return false;
        add_entry(outputs, (struct target_entry){.name = fix->dexes[i].name,
                                                 .contents = fix->dexes[i].bytes});
    }
    return true;
}

static bool plan_dexes(struct outputs *outputs, const struct comparison *comparison,
                       struct error *error)
{
    const char *split = comparison->base->split;
    const struct comparison_item *item;
    for (size_t number = 1; (item = comparison_find_dex(comparison, number)); number++) {
        if (!item->changed || !item->present)
            continue;
        if (!start_output(outputs, comparison->base, PATCHD__ROLE__ROLE_DEX, error, "dex/%s%s%s%s",
                          *split ? "split_" : "", split, *split ? "." : "", item->name))
            return false;
        add_item(outputs, comparison, item);
    }
    return true;
}

/* AssetManager.openNonAssetFd can open a file under res/ that the table does not name. */
static bool is_in_resources_archive(const struct comparison_item *item)
{
    return item->kind == ITEM_RESOURCE || item->kind == ITEM_ASSET ||
           text_starts_with(item->name, RESOURCES_DIRECTORY);
}

/* The installer does not extract a versioned library, so apps may read it as a Java resource. */
static bool is_in_code_archive(const struct comparison_item *item)
{
    return item->kind == ITEM_DEX || item->kind == ITEM_JAVA_RESOURCE ||
           (item->kind == ITEM_LIBRARY && !text_ends_with(item->name, ".so"));
}

static bool needs_resources_archive(const struct comparison *comparison)
{
    FOR_EACH (item, &comparison->items)
        if (item->changed && is_in_resources_archive(item))
            return true;
    return false;
}

/* Libraries also read assets through the class loader, so the code archive includes the assets
 * unless there is a resources archive, which the loader also adds to the class path. */
static bool plan_code_archive(struct outputs *outputs, const struct comparison *comparison,
                              struct error *error)
{
    const char *split = comparison->base->split;
    if (!start_output(outputs, comparison->base, PATCHD__ROLE__ROLE_CODE, error, "dex/%s%s.apk",
                      *split ? "split_" : "base", split))
        return false;
    bool with_assets = !needs_resources_archive(comparison);
    FOR_EACH (item, &comparison->items)
        if (item->present &&
            (is_in_code_archive(item) || (item->kind == ITEM_ASSET && with_assets)))
            add_item(outputs, comparison, item);
    return true;
}

static bool plan_code(struct outputs *outputs, const struct comparison *comparison,
                      struct error *error)
{
    return comparison->needs_code_archive ? plan_code_archive(outputs, comparison, error)
                                          : plan_dexes(outputs, comparison, error);
}

static bool plan_resources(struct outputs *outputs, const struct comparison *comparison,
                           struct error *error)
{
    if (!needs_resources_archive(comparison))
        return true;
    const char *split = comparison->base->split;
    if (!start_output(outputs, comparison->base, PATCHD__ROLE__ROLE_RESOURCES, error,
                      "res/%s%s.apk", *split ? "split_" : "resources", split))
        return false;
    FOR_EACH (item, &comparison->items) {
        if (item->kind == ITEM_MANIFEST)
            add_item(outputs, comparison,
                     &(struct comparison_item){.name = item->name, .old = item->old});
        else if (item->present && is_in_resources_archive(item))
            add_item(outputs, comparison, item);
    }
    if (comparison->removes_resources)
        add_entry(outputs, (struct target_entry){
                               .name = REMOVAL_MARKER, .contents = SPAN_OF(""), .stored = true});
    return true;
}

static bool plan_libraries(struct outputs *outputs, const struct comparison *comparison,
                           struct error *error)
{
    FOR_EACH (item, &comparison->items) {
        if (item->kind != ITEM_LIBRARY || !item->changed)
            continue;
        if (!start_output(outputs, comparison->base, PATCHD__ROLE__ROLE_LIBRARY, error, "%s",
                          item->name))
            return false;
        add_item(outputs, comparison, item);
    }
    return true;
}

static bool plan_instant(struct outputs *outputs, const struct apk *base, const char *name,
                         const struct buffer *contents, struct error *error)
{
    if (!contents->size)
        return true;
    if (!start_output(outputs, base, PATCHD__ROLE__ROLE_INSTANT, error, "%s", name))
        return false;
    add_entry(outputs, (struct target_entry){.name = name, .contents = buffer_span(contents)});
    return true;
}

static bool plan_outputs(struct outputs *outputs, const struct fix *fix,
                         const struct instant_part *instant, struct error *error)
{
    if (!plan_loose_dexes(outputs, fix, error))
        return false;
    /* Groups the outputs by role, because the encoder compresses adjacent outputs together. */
    static bool (*const steps[])(struct outputs *, const struct comparison *,
                                 struct error *) = {plan_code, plan_resources, plan_libraries};
    for (size_t step = 0; step < COUNT_OF(steps); step++)
        for (size_t i = 0; i < fix->base->count; i++)
            if (!steps[step](outputs, &fix->comparisons[i], error))
                return false;
    if (!plan_instant(outputs, fix->base->apks, "instant/fix.dex", &instant->dex, error) ||
        !plan_instant(outputs, fix->base->apks, "instant/plan", &instant->plan, error))
        return false;
    for (size_t i = 0; i < outputs->count; i++) {
        if (!array_check(&outputs->entries[i], error))
            return false;
        outputs->targets[i].entries = outputs->entries[i].items;
        outputs->targets[i].entry_count = outputs->entries[i].count;
    }
    return true;
}

struct outputs *outputs_plan(const struct fix *fix, const struct instant_part *instant,
                             struct error *error)
{
    struct outputs *outputs = calloc(1, sizeof *outputs);
    if ((outputs || FAIL_MEMORY(error)) && plan_outputs(outputs, fix, instant, error))
        return outputs;
    outputs_free(outputs);
    return nullptr;
}

void outputs_free(struct outputs *outputs)
{
    for (size_t i = 0; outputs && i < outputs->count; i++)
        array_free(&outputs->entries[i]);
    free(outputs);
}
