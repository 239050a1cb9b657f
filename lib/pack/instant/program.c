#include "pack/instant/program.h"

#include "base/text.h"

const struct replacement_class *program_find_replacement_class(const struct program *program,
                                                               const char *type)
{
    FOR_EACH (replacement_class, &program->replacement_classes)
        if (text_equal(replacement_class->class->descriptor, type))
            return replacement_class;
    return nullptr;
}

static const char *get_target_type(void *program, const char *type)
{
    const struct replacement_class *replacement_class =
        program_find_replacement_class(program, type);
    return replacement_class ? replacement_class->target : type;
}

const char *program_substitute_targets(struct program *program, const char *types)
{
    return types_rename(&program->arena, types, get_target_type, program);
}

const char *program_get_source_type(void *context, const char *type)
{
    struct program *program = context;
    return mapping_get_original_class(&program->mapping, &program->arena, type);
}

struct resolved_class program_resolve_base_class(const struct program *program, const char *type)
{
    return (struct resolved_class){type, classes_find(&program->base, type)};
}

struct resolved_class program_resolve_fix_class(struct program *program, const char *type)
{
    type = get_target_type(program, type);
    const char *mapped = mapping_get_minified_class(&program->mapping, &program->arena, type);
    if (mapped)
        return program_resolve_base_class(program, mapped);
    struct resolved_class class = program_resolve_base_class(program, type);
    bool name_was_reused = !text_equal(program_get_source_type(program, type), type);
    if (!class.class || name_was_reused)
        class.class = program_find_replacement_class(program, type)
                          ? nullptr
                          : classes_find(&program->fix, type);
    return class;
}

bool ancestry_contains(const struct ancestry *ancestry, const char *type)
{
    for (size_t i = 0; i < ancestry->count; i++)
        if (text_equal(ancestry->items[i].type, type))
            return true;
    return false;
}

static void add_supertype(struct program *program, struct ancestry *ancestry,
                          struct resolved_class subclass, const char *type)
{
    struct resolved_class super = is_new_class(subclass)
                                      ? program_resolve_fix_class(program, type)
                                      : program_resolve_base_class(program, type);
    if (*type && ancestry->count < MAX_ANCESTORS && !ancestry_contains(ancestry, super.type))
        ancestry->items[ancestry->count++] = super;
}

struct ancestry program_get_ancestry(struct program *program, struct resolved_class class)
{
    struct ancestry ancestry; /* not zeroed, because it is large */
    ancestry.items[0] = class;
    ancestry.count = 1;
    for (size_t i = 0; i < ancestry.count && ancestry.items[i].class; i++)
        add_supertype(program, &ancestry, ancestry.items[i],
                      class_get_superclass(ancestry.items[i].class));
    for (size_t i = 0; i < ancestry.count; i++) {
        struct resolved_class subclass = ancestry.items[i];
        const char *types =
            subclass.class ? types_join_interfaces(&program->arena, subclass.class) : "";
        for (; type_get_length(types); types += type_get_length(types))
            add_supertype(program, &ancestry, subclass, types_copy_first(&program->arena, types));
    }
    return ancestry;
}

bool platform_may_declare(const char *class, struct symbol member)
{
    static const char *const object_methods[] = {
        CONSTRUCTOR, "clone",  "equals",    "finalize", "getClass",
        "hashCode",  "notify", "notifyAll", "toString", "wait",
    };
    for (size_t i = 0; member.table == DEX_METHOD_IDS && i < COUNT_OF(object_methods); i++)
        if (text_equal(member.name, object_methods[i]))
            return true;
    return !text_equal(class, OBJECT_TYPE);
}

static struct declaration find_in_base(struct program *program, struct resolved_class class,
                                       struct symbol original, const char *new_type, bool from_base)
{
    const char *name = original.name;
    if (!from_base) {
        original.owner = program_get_source_type(program, class.type);
        original.type = program_substitute_targets(program, original.type);
        name = mapping_get_member_name(&program->mapping, &program->arena, original, new_type);
    }
    return name ? declaration_find(&program->arena, class.class, original.table, name, new_type)
                : (struct declaration){};
}

struct resolved_member program_resolve_member(struct program *program, struct resolved_class owner,
                                              struct symbol original, const char *new_type,
                                              bool from_base)
{
    struct ancestry ancestry = program_get_ancestry(program, owner);
    if (text_equal(original.name, CONSTRUCTOR))
        ancestry.count = 1;
    struct resolved_member found = {LOOKUP_MISSING, {}, original.name};
    for (size_t i = 0; i < ancestry.count; i++) {
        struct resolved_class class = ancestry.items[i];
        if (!class.class) {
            if (found.result == LOOKUP_MISSING && platform_may_declare(class.type, original))
                found.result = LOOKUP_UNKNOWN;
            continue;
        }
        struct declaration declared =
            is_new_class(class) ? declaration_find(&program->arena, class.class, original.table,
                                                   original.name, original.type)
                                : find_in_base(program, class, original, new_type, from_base);
        bool is_virtual = original.table == DEX_METHOD_IDS && !(declared.flags & ACCESS_DIRECT);
        if (!declared.class || (found.result == LOOKUP_FOUND && !is_virtual))
            continue;
        if (found.result != LOOKUP_FOUND)
            found = (struct resolved_member){LOOKUP_FOUND, declared, nullptr};
        /* A method of a new class must take the name of the base's method that it overrides. */
        found.name = declared.id.name;
        if (!is_new_class(class) || !is_virtual)
            break;
    }
    return found;
}

const char *program_format_member(struct program *program, struct symbol member)
{
    member.owner = program_get_source_type(program, member.owner);
    member.type = types_rename(&program->arena, member.type, program_get_source_type, program);
    return symbol_format(&program->arena, member);
}
