#include "pack/instant/rename.h"

#include "base/file.h"
#include "base/text.h"

#include "pack/instant/name_map.h"

/* Shows which names the fix uses: an example of each kind, or nullptr if it has none. */
struct name_evidence {
    const char *source_name; /* one that R8 renamed */
    const char *base_name;   /* one that R8 assigned */
};

static bool read_dexes(const struct text_list *paths, struct classes *classes, struct error *error)
{
    bool ok = true;
    for (size_t i = 0; ok && i < paths->count; i++) {
        struct span bytes;
        ok = file_map(paths->texts[i], &bytes, error) &&
             classes_add_copy(classes, paths->texts[i], bytes, error);
        file_unmap(&bytes);
    }
    classes_sort(classes);
    return ok;
}

static void collect_evidence(struct program *program, const struct dex *dex,
                             struct name_evidence *evidence)
{
    struct string_arena *arena = &program->arena;
    for (uint32_t i = 0; i < dex_get_count(dex, DEX_TYPE_IDS); i++) {
        const char *type = dex_get_type_text(dex, i);
        if (name_map_find_class(program, type) && !classes_find(&program->base, type))
            evidence->source_name = types_format(arena, type);
        if (!mapping_get_minified_class(&program->mapping, arena, type) &&
            !text_equal(program_get_source_type(program, type), type))
            evidence->base_name = types_format(arena, type);
    }
    /* The members of classes that kept their names. */
    for (enum dex_section table = DEX_FIELD_IDS; table <= DEX_METHOD_IDS; table++) {
        for (uint32_t i = 0; !evidence->source_name && i < dex_get_count(dex, table); i++) {
            struct symbol member = symbol_read(arena, dex, table, i);
            const char *name = name_map_rename_member(program, member);
            bool is_in_base = hierarchy_find_member(&program->hierarchy, SIDE_BASE,
                                                    (struct member){dex, table, i}) == LOOKUP_FOUND;
            if (name && !is_in_base && !text_equal(name, member.name))
                evidence->source_name = symbol_format(arena, member);
        }
    }
}

struct inlining_scan {
    struct program *program;
    bool has_base_names;
    symbol_array inlinings; /* each inlined method, with the caller's class in `type` */
};

static bool is_replaced(const struct inlining_scan *scan, const char *java_name, int length)
{
    char name[CLASS_NAME_SIZE];
    text_format(name, sizeof name, "%.*s", length, java_name);
    struct string_arena arena = {};
    const char *type = type_from_java_name(&arena, name);
    const char *mapped = scan->has_base_names
                             ? mapping_get_minified_class(&scan->program->mapping, &arena, type)
                             : nullptr;
    bool is_in_fix = classes_find(&scan->program->fix, mapped ? mapped : type);
    scan->program->arena.failed |= arena.failed;
    string_arena_free(&arena);
    return is_in_fix;
}

static void visit_inlining(void *context, const char *owner, const char *name,
                           const char *caller_class)
{
    struct inlining_scan *scan = context;
    /* A synthetic class, such as a lambda's, belongs to the class before its "$$". */
    const char *synthetic_suffix = strstr(caller_class, "$$");
    size_t caller_length =
        synthetic_suffix ? (size_t)(synthetic_suffix - caller_class) : strlen(caller_class);
    if (is_replaced(scan, owner, (int)strlen(owner)) &&
        !is_replaced(scan, caller_class, (int)caller_length))
        array_push(&scan->inlinings, (struct symbol){DEX_METHOD_IDS, owner, name, caller_class});
}

/* Reports methods of the fix that R8 inlined into classes outside it. With `has_base_names` this is
 * only a warning: R8 built the fix, so the publisher could see which callers changed. */
static bool check_inlining(struct program *program, bool has_base_names, struct error *error)
{
    struct inlining_scan scan = {.program = program, .has_base_names = has_base_names};
    mapping_visit_inlinings(&program->mapping, visit_inlining, &scan);
    symbols_sort_unique(&scan.inlinings);
    FOR_EACH (method, &scan.inlinings)
        diagnostics_add(program->diagnostics,
                        has_base_names ? DIAGNOSTIC_WARNING : REFUSAL_INLINING,
                        "%s.%s would keep its old body in %s, where R8 inlined it: if the fix "
                        "changes it, include that class too",
                        method->owner, method->name, method->type);
    bool ok = array_check(&scan.inlinings, error);
    array_free(&scan.inlinings);
    return ok;
}

static bool check_unique_members(struct dex_builder *builder, struct string_arena *arena,
                                 struct error *error)
{
    array_sort(&builder->members, symbol_compare);
    for (size_t i = 1; i < builder->members.count; i++) {
        const struct builder_member *member = &builder->members.items[i];
        if (symbol_equal(member[-1].id, member->id))
            return FAIL(error, ERROR_UNSUPPORTED,
                        "two members would both be named %s: rename the new one",
                        symbol_format(arena, member->id));
    }
    return true;
}

static bool rename_dex(struct program *program, const char *path, struct buffer *file,
                       struct error *error)
{
    CLEANUP(dex_builder_free) struct dex_builder builder = {};
    bool ok = true;
    for (const struct class_file *source = program->fix.files; ok && source; source = source->next)
        ok = source->name != path || name_map_rename_classes(&builder, program, source, error);
    ok = ok && check_unique_members(&builder, &program->arena, error) &&
         dex_builder_write(&builder, &program->arena, file, error);
    return ok || FAIL_IN(error, "%s", path);
}

static bool rename_dexes(struct program *program, const struct text_list *paths,
                         struct buffer *renamed_dexes, struct error *error)
{
    struct name_evidence evidence = {};
    for (const struct class_file *file = program->fix.files; file; file = file->next)
        collect_evidence(program, &file->dex, &evidence);
    if (evidence.source_name && evidence.base_name)
        diagnostics_add(
            program->diagnostics, REFUSAL_REFERENCES,
            "the fix has both the source name %s and the minified name %s, so --mapping "
            "cannot translate it",
            evidence.source_name, evidence.base_name);
    for (size_t i = 0; evidence.source_name && !evidence.base_name && i < paths->count; i++) {
        if (!rename_dex(program, paths->texts[i], &renamed_dexes[i], error))
            return false;
        diagnostics_add(program->diagnostics, DIAGNOSTIC_NOTE,
                        "%s is translated to the base's minified names", paths->texts[i]);
    }
    return check_inlining(program, evidence.base_name, error) &&
           (!program->arena.failed || FAIL_MEMORY(error));
}

bool rename_loose_dexes(const struct pack_request *request, const char *mapping_path,
                        struct diagnostics *diagnostics, struct buffer *renamed_dexes,
                        struct error *error)
{
    CLEANUP(build_close) struct build base;
    CLEANUP(program_close) struct program program = {.diagnostics = diagnostics};
    return build_open(request->base, &base, error) &&
           read_dexes(&request->dexes, &program.fix, error) &&
           program_open_base(&base, mapping_path, &program, error) &&
           diagnostics_check(diagnostics, error) &&
           rename_dexes(&program, &request->dexes, renamed_dexes, error);
}
