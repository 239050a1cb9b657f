/* Checks that the references in loose dex files and in the base resolve. Only code and supertype
 * lists count: annotations and debug information often name absent classes, which ART ignores. */
#include "base/text.h"
#include "format/dex/item.h"
#include "format/dex/walk.h"
#include "pack/checks/checks.h"

struct scan {
    const struct hierarchy *hierarchy;
    struct diagnostics *diagnostics;
    const struct class_file *file;
    bool *visited[DEX_TABLE_COUNT]; /* for each id of the file */
    const char *referrer;           /* the class being scanned */
    size_t unresolved_count;
};

/* Returns true if `index` is valid and was not visited before. */
static bool mark_visited(struct scan *scan, enum dex_section table, uint32_t index)
{
    if (index >= dex_get_count(&scan->file->dex, table) || scan->visited[table][index])
        return false;
    return scan->visited[table][index] = true;
}

static void report_use(struct scan *scan, enum diagnostic_kind kind, const char *target,
                       const char *problem)
{
    char referrer[CLASS_NAME_SIZE];
    diagnostics_add(scan->diagnostics, kind, "%s: %s uses %s, %s",
                    scan->file->is_fix ? scan->file->name : "the base",
                    descriptor_format_name(scan->referrer, referrer), target, problem);
    scan->unresolved_count += kind == REFUSAL_REFERENCES;
}

static void check_type(struct scan *scan, uint32_t index)
{
    if (!scan->file->is_fix || !mark_visited(scan, DEX_TYPE_IDS, index))
        return;
    const char *descriptor = dex_get_type_text(&scan->file->dex, index);
    char name[CLASS_NAME_SIZE];
    if (!hierarchy_has_type(scan->hierarchy, descriptor))
        report_use(scan, REFUSAL_REFERENCES,
                   descriptor_format_name(descriptor + strspn(descriptor, "["), name),
                   "a class that the base lacks");
}

static void check_member(struct scan *scan, struct member member)
{
    const struct hierarchy *hierarchy = scan->hierarchy;
    if (!mark_visited(scan, member.table, member.index))
        return;
    if (!classes_find(hierarchy->classes, member_get_owner(member))) {
        struct cursor id = dex_get_table_item(member.dex, member.table, member.index);
        check_type(scan, cursor_u16(&id));
        return;
    }
    enum lookup lookup = hierarchy_find_member(hierarchy, SIDE_PATCHED, member);
    if (lookup == LOOKUP_FOUND ||
        (lookup == LOOKUP_UNKNOWN && hierarchy_is_external_member(hierarchy, member)))
        return;
    char text[CLASS_NAME_SIZE];
    member_format_name(member, text);
    if (hierarchy_find_member(hierarchy, SIDE_BASE, member) == LOOKUP_FOUND)
        report_use(scan, REFUSAL_REFERENCES, text, "which the patched class no longer has");
    else if (scan->file->is_fix && lookup == LOOKUP_MISSING)
        report_use(scan, REFUSAL_REFERENCES, text, "which the base lacks");
    else if (scan->file->is_fix)
        report_use(scan, DIAGNOSTIC_WARNING, text,
                   "which the base lacks, unless the class inherits it from Android");
}

static void visit_reference(void *context, const struct dex_reference *reference)
{
    struct scan *scan = context;
    const struct dex *dex = &scan->file->dex;
    enum dex_section target = reference->target;
    uint32_t value = reference->value;
    struct cursor inner;
    switch (target) {
    case DEX_TYPE_IDS:
        check_type(scan, value);
        return;
    case DEX_FIELD_IDS:
    case DEX_METHOD_IDS:
        check_member(scan, (struct member){dex, target, value});
        return;
    case DEX_CALL_SITE_IDS:
    case DEX_METHOD_HANDLES:
        if (!mark_visited(scan, target, value))
            return;
        inner = dex_get_table_item(dex, target, value);
        break;
    case DEX_TYPE_LISTS:
    case DEX_CLASS_DATA:
    case DEX_CODE:
    case DEX_ENCODED_ARRAYS:
        if (!value)
            return;
        inner = cursor_at(dex->bytes, value);
        break;
    default:
        return;
    }
    dex_walk(target, &inner, visit_reference, scan);
}

/* Scans the classes of `file` that no earlier file on the class path overrides. */
static bool scan_file(struct scan *scan, const struct class_file *file, struct error *error)
{
    scan->file = file;
    bool ok = true;
    for (enum dex_section table = 0; table < DEX_TABLE_COUNT; table++) {
        scan->visited[table] = calloc((size_t)dex_get_count(&file->dex, table) + 1, sizeof(bool));
        ok &= scan->visited[table] != nullptr;
    }
    for (uint32_t i = 0; ok && i < dex_get_count(&file->dex, DEX_CLASS_DEFS); i++) {
        scan->referrer = dex_get_type_text(&file->dex, dex_get_class(&file->dex, i).type);
        struct cursor definition = dex_get_table_item(&file->dex, DEX_CLASS_DEFS, i);
        if (classes_find(scan->hierarchy->classes, scan->referrer)->file == file)
            dex_walk(DEX_CLASS_DEFS, &definition, visit_reference, scan);
    }
    for (enum dex_section table = 0; table < DEX_TABLE_COUNT; table++)
        free(scan->visited[table]);
    return ok || FAIL_MEMORY(error);
}

static bool scan_files(const struct classes *classes, struct diagnostics *diagnostics,
                       struct error *error)
{
    struct hierarchy hierarchy;
    struct scan scan = {.hierarchy = &hierarchy, .diagnostics = diagnostics};
    bool ok = hierarchy_open(classes, &hierarchy, error);
    for (const struct class_file *file = classes->files; ok && file; file = file->next)
        ok = scan_file(&scan, file, error);
    ok = ok && check_linkage(&hierarchy, diagnostics, error);
    hierarchy_close(&hierarchy);
    if (scan.unresolved_count)
        diagnostics_add(diagnostics, DIAGNOSTIC_NOTE,
                        "if the base is minified, give its R8 mapping as --mapping, build the fix "
                        "with -applymapping, or pack the whole fixed APK with --fixed");
    return ok;
}

static bool read_class_path(const struct fix *fix, struct classes *classes, struct error *error)
{
    for (size_t i = 0; i < fix->dex_count; i++)
        if (!classes_add_copy(classes, fix->dexes[i].path, fix->dexes[i].bytes, error))
            return false;
    return classes_add_build(classes, fix->base, error);
}

/* Checks the classes that `file` replaces, and sets file->name to the dex file of the base that
 * defines most of them, by Boyer-Moore majority vote. */
static bool check_replacements(const struct classes *classes, struct loose_file *file,
                               struct diagnostics *diagnostics, struct error *error)
{
    const struct class_file *majority_file = nullptr;
    size_t vote_count = 0;
    FOR_EACH (new, &classes->entries) {
        if (new->file->name != file->path)
            continue;
        char name[CLASS_NAME_SIZE];
        const struct class_entry *first = classes_find(classes, new->descriptor);
        if (first != new)
            diagnostics_add(diagnostics, REFUSAL_DUPLICATE_CLASS, "%s and %s both define %s",
                            first->file->name, file->path,
                            descriptor_format_name(new->descriptor, name));
        const struct class_entry *old = classes_find_in_base(classes, new->descriptor);
        if (!old)
            continue;
        if (is_loader_class(old->descriptor) && !check_loader_class(old, new, diagnostics, error))
            return false;
        if (!vote_count)
            majority_file = old->file;
        vote_count = old->file == majority_file ? vote_count + 1 : vote_count - 1;
    }
    text_format(file->name, sizeof file->name, "%s",
                majority_file ? majority_file->name : "classes.dex");
    if (!majority_file)
        diagnostics_add(diagnostics, DIAGNOSTIC_WARNING,
                        "%s replaces no class of the base, and only adds classes: if the base is "
                        "minified, their names differ there",
                        file->path);
    return true;
}

bool check_references(struct fix *fix, struct diagnostics *diagnostics, struct error *error)
{
    if (!fix->dex_count)
        return true;
    CLEANUP(classes_free) struct classes classes = {};
    bool ok = read_class_path(fix, &classes, error);
    for (size_t i = 0; ok && i < fix->dex_count; i++)
        ok = check_replacements(&classes, &fix->dexes[i], diagnostics, error);
    return ok && scan_files(&classes, diagnostics, error);
}
