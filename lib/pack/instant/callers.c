/* Finds the methods whose compiled code may hold an inlined copy of a replaced method. */
#include "base/text.h"
#include "format/dex/instruction.h"
#include "pack/instant/linker.h"

constexpr size_t MAX_INLINED_UNITS = 32; /* ART's kDefaultInlineMaxCodeUnits */
constexpr int MAX_CALLERS = 256;

/* A breadth-first search: each level adds the callers of the inlinable methods of the last. */
struct search {
    struct program *program;
    declaration_array methods;     /* the targets, then the callers */
    size_t level_start, level_end; /* the last level, as indices into `methods` */
    size_t limit;
    bool overflowed;
};

static struct span get_instructions(const struct class_entry *class, uint32_t code_offset)
{
    struct cursor cursor = cursor_at(class->file->dex.bytes, code_offset);
    return code_offset ? dex_read_code(&cursor).instructions : (struct span){};
}

static bool is_inlinable(struct declaration method)
{
    return get_instructions(method.class, method.code_offset).size <= 2 * MAX_INLINED_UNITS;
}

static bool is_subtype(struct program *program, const char *subclass, const char *type)
{
    struct ancestry ancestry =
        program_get_ancestry(program, program_resolve_base_class(program, subclass));
    return ancestry_contains(&ancestry, type);
}

/* Returns whether `call` may dispatch to `method`. ART also inlines virtual calls, based on the
 * receiver types in its profile. */
static bool may_dispatch_to(struct program *program, struct symbol call, struct declaration method)
{
    if (!text_equal(call.type, method.id.type))
        return false;
    if (text_equal(call.owner, method.id.owner) || is_subtype(program, call.owner, method.id.owner))
        return true;
    if (method.flags & ACCESS_DIRECT)
        return false;
    const struct class_entry *call_class = classes_find(&program->base, call.owner);
    if (call_class && !(class_get_definition(call_class).access_flags & ACCESS_INTERFACE))
        return is_subtype(program, method.id.owner, call.owner);
    /* A subclass may add the interface, or a platform superclass may implement it. */
    struct ancestry ancestry =
        program_get_ancestry(program, program_resolve_base_class(program, method.id.owner));
    for (size_t i = 0; !call_class && i < ancestry.count; i++)
        if (!ancestry.items[i].class && !text_equal(ancestry.items[i].type, OBJECT_TYPE))
            return true;
    return ancestry_contains(&ancestry, call.owner) ||
           (call_class && !(class_get_definition(method.class).access_flags & ACCESS_FINAL));
}

/* Sets marks[id] for each method id that may dispatch to an inlinable method of the last level.
 * Returns whether it set any. */
static bool mark_calls(struct search *search, const struct dex *dex, bool *marks)
{
    bool any_marked = false;
    for (uint32_t id = 0; id < min_size(dex_get_count(dex, DEX_METHOD_IDS), UINT16_MAX + 1); id++) {
        const char *name = dex_get_string_text(dex, dex_get_method(dex, id).name);
        for (size_t i = search->level_start; i < search->level_end && !marks[id]; i++) {
            struct declaration method = search->methods.items[i];
            marks[id] = text_equal(name, method.id.name) && is_inlinable(method) &&
                        may_dispatch_to(
                            search->program,
                            symbol_read(&search->program->arena, dex, DEX_METHOD_IDS, id), method);
        }
        any_marked |= marks[id];
    }
    return any_marked;
}

static bool has_marked_call(struct span instructions, const bool *marks)
{
    struct cursor cursor = cursor_at(instructions, 0);
    for (struct span next; (next = dex_next_instruction(&cursor)).size;)
        if (dex_opcodes[next.data[0]].table == DEX_METHOD_IDS && marks[load_u16(next.data + 2)])
            return true;
    return false;
}

static void add_caller(struct search *search, struct declaration caller)
{
    /* A static initializer runs once, and reflection cannot refer to it. */
    if (text_equal(caller.id.name, INITIALIZER))
        return;
    FOR_EACH (method, &search->methods)
        if (symbol_equal(method->id, caller.id))
            return;
    if (search->methods.count < search->limit)
        array_push(&search->methods, caller);
    else
        search->overflowed = true;
}

static bool search_file(struct search *search, const struct class_file *file, struct error *error)
{
    bool *marks = calloc(UINT16_MAX + 1, sizeof *marks);
    if (!marks)
        return FAIL_MEMORY(error);
    const struct classes *base = &search->program->base;
    size_t count = mark_calls(search, &file->dex, marks) ? classes_get_count(base) : 0;
    for (size_t i = 0; i < count && !search->overflowed; i++) {
        const struct class_entry *class = classes_get_entry(base, i);
        if (class->file != file)
            continue;
        for (struct dex_members members = class_get_members(class); dex_next_member(&members);)
            if (has_marked_call(get_instructions(class, members.code_offset), marks))
                add_caller(search, declaration_read(&search->program->arena, class, &members));
    }
    free(marks);
    return true;
}

bool linker_find_callers(const struct linker *linker, declaration_array *callers,
                         struct error *error)
{
    size_t target_count = linker->replacements.count;
    struct search search = {.program = linker->program, .limit = target_count + MAX_CALLERS};
    FOR_EACH (replacement, &linker->replacements)
        array_push(&search.methods, replacement->target);
    bool ok = true;
    while (ok && !search.overflowed && search.level_end < search.methods.count) {
        search.level_start = search.level_end;
        search.level_end = search.methods.count;
        for (const struct class_file *file = search.program->base.files; ok && file;
             file = file->next)
            ok = search_file(&search, file, error);
    }
    for (size_t i = target_count; i < search.methods.count; i++)
        array_push(callers, search.methods.items[i]);
    if (search.overflowed)
        diagnostics_add(search.program->diagnostics, REFUSAL_INSTANT_CALLERS,
                        "ART may have inlined the replaced methods into more than %d others, and "
                        "those past the nearest %d would keep the old code",
                        MAX_CALLERS, MAX_CALLERS);
    ok = ok && array_check(&search.methods, error) && array_check(callers, error);
    array_free(&search.methods);
    return ok;
}
