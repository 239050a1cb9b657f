/* Detects effects that an instant fix would have on the app besides replacing its methods. */
#include "base/text.h"
#include "format/dex/walk.h"
#include "pack/instant/linker.h"

struct initializer_scan {
    struct string_arena *arena;
    const struct class_entry *class;
    const char *dependency; /* the first order-dependent member that it uses */
};

/* Strings, boxed primitives and collections behave the same at any time and on any thread. */
static bool is_order_independent(const char *type)
{
    static const char *const stateful_prefixes[] = {"Ljava/lang/Class",  "Ljava/lang/Runtime",
                                                    "Ljava/lang/System", "Ljava/lang/Thread;",
                                                    "Ljava/util/Locale", "Ljava/util/TimeZone"};
    for (size_t i = 0; i < COUNT_OF(stateful_prefixes); i++)
        if (text_starts_with(type, stateful_prefixes[i]))
            return false;
    return text_starts_with(type, "Ljava/lang/") || text_starts_with(type, "Ljava/util/");
}

static void visit_initializer(void *context, const struct dex_reference *reference)
{
    struct initializer_scan *scan = context;
    if (scan->dependency ||
        (reference->target != DEX_FIELD_IDS && reference->target != DEX_METHOD_IDS))
        return;
    struct symbol used =
        symbol_read(scan->arena, &scan->class->file->dex, reference->target, reference->value);
    bool own_field = used.table == DEX_FIELD_IDS && text_equal(used.owner, scan->class->descriptor);
    if (!own_field && !is_order_independent(used.owner))
        scan->dependency = symbol_format(scan->arena, used);
}

static void check_initializers(struct program *program, const char *type, struct symbol cause)
{
    struct ancestry ancestry =
        program_get_ancestry(program, program_resolve_base_class(program, type));
    for (size_t i = 0; i < ancestry.count; i++) {
        const struct class_entry *class = ancestry.items[i].class;
        if (!class)
            continue;
        struct declaration initializer =
            declaration_find(&program->arena, class, DEX_METHOD_IDS, INITIALIZER, nullptr);
        struct initializer_scan scan = {&program->arena, class, nullptr};
        struct cursor cursor = cursor_at(class->file->dex.bytes, initializer.code_offset);
        if (initializer.code_offset)
            dex_walk(DEX_CODE, &cursor, visit_initializer, &scan);
        if (scan.dependency)
            diagnostics_add(program->diagnostics, REFUSAL_INSTANT_INITIALIZER,
                            "replacing %s runs %s early, perhaps before the Application exists or "
                            "on another thread, and that uses %s",
                            program_format_member(program, cause),
                            program_format_member(program, initializer.id), scan.dependency);
    }
}

static bool may_be_serializable(struct program *program, const struct class_entry *class)
{
    struct ancestry ancestry =
        program_get_ancestry(program, (struct resolved_class){class->descriptor, class});
    /* An enum is serialized by its name alone. */
    if (ancestry_contains(&ancestry, "Ljava/lang/Enum;"))
        return false;
    FOR_EACH (ancestor, &ancestry) {
        const char *super = ancestor->class ? class_get_superclass(ancestor->class) : "";
        if (text_starts_with(super, "Ljava/") && !text_equal(super, OBJECT_TYPE) &&
            !text_equal(super, "Ljava/lang/Thread;"))
            return true;
        if (!ancestor->class && (text_ends_with(ancestor->type, "izable;") ||
                                 text_ends_with(ancestor->type, "Exception;")))
            return true;
    }
    return false;
}

/* Without a serialVersionUID, Java derives one from the modifiers of the class's members. */
static void check_serialization(struct program *program, struct declaration member)
{
    if (may_be_serializable(program, member.class) &&
        !declaration_find(&program->arena, member.class, DEX_FIELD_IDS, "serialVersionUID", "J")
             .class)
        diagnostics_add(program->diagnostics, REFUSAL_INSTANT_SERIALIZATION,
                        "the fix uses the private %s, which changes the serialized form of its "
                        "class, as that has no serialVersionUID",
                        program_format_member(program, member.id));
}

void linker_check_side_effects(const struct linker *linker)
{
    struct program *program = linker->program;
    for (size_t i = 0; i < linker->class_sources.count; i++) {
        const struct declaration *cause = nullptr;
        FOR_EACH (replacement, &linker->replacements)
            if (replacement->target.class == linker->class_sources.items[i].class &&
                (!cause || replacement->target.flags & ACCESS_STATIC))
                cause = &replacement->target;
        if (cause)
            check_initializers(program,
                               cause->flags & ACCESS_STATIC
                                   ? cause->id.owner
                                   : linker->builder.classes.items[i].super,
                               cause->id);
    }
    FOR_EACH (member, &linker->opened_members)
        check_serialization(program, *member);
}
