#include "pack/instant/name_map.h"

#include "base/text.h"

const char *name_map_find_class(struct program *program, const char *type)
{
    const char *mapped = mapping_get_minified_class(&program->mapping, &program->arena, type);
    return mapped && classes_find(&program->base, mapped) ? mapped : nullptr;
}

static const char *rename_class(void *context, const char *type)
{
    struct program *program = context;
    const char *mapped = name_map_find_class(program, type);
    const char *suffix = strchr(type, '$');
    if (mapped || !suffix || !classes_find(&program->fix, type))
        return mapped ? mapped : type;
    /* A new nested class must stay in the package of its outer class. */
    const char *outer = name_map_find_class(
        program, arena_format(&program->arena, "%.*s;", (int)(suffix - type), type));
    return outer ? arena_format(&program->arena, "%.*s%s", (int)strlen(outer) - 1, outer, suffix)
                 : type;
}

const char *name_map_rename_types(struct program *program, const char *types)
{
    return types_rename(&program->arena, types, rename_class, program);
}

/* The ancestry holds source names, and the fix's definition of a class where it has one. */
static void add_ancestor(struct program *program, struct ancestry *ancestry, const char *type)
{
    if (ancestry->count == MAX_ANCESTORS || ancestry_contains(ancestry, type))
        return;
    const struct class_entry *class = classes_find(&program->fix, type);
    if (class || (class = classes_find(&program->base, rename_class(program, type))))
        ancestry->items[ancestry->count++] = (struct resolved_class){type, class};
}

const char *name_map_rename_member(struct program *program, struct symbol member)
{
    if (*member.name == '<')
        return member.name;
    struct string_arena *arena = &program->arena;
    const char *new_type = name_map_rename_types(program, member.type);
    struct ancestry ancestry;
    ancestry.count = 0;
    add_ancestor(program, &ancestry, member.owner);
    bool is_declared = false, is_unmappable = false;
    for (size_t i = 0; i < ancestry.count; i++) {
        struct resolved_class ancestor = ancestry.items[i];
        member.owner = ancestor.type;
        const char *name = mapping_get_member_name(&program->mapping, arena, member, new_type);
        if (name && !text_equal(name, member.name))
            return name;
        is_unmappable |= !name;
        struct declaration declared =
            declaration_find(arena, ancestor.class, member.table, member.name,
                             is_new_class(ancestor) ? member.type : new_type);
        if (declared.class && (is_new_class(ancestor) || name)) {
            is_declared = true;
            if (member.table == DEX_FIELD_IDS || declared.flags & ACCESS_DIRECT)
                break;
        }
        const char *type;
        for (uint32_t j = 0; (type = class_get_supertype(ancestor.class, j)); j++)
            add_ancestor(program, &ancestry,
                         is_new_class(ancestor) ? type : program_get_source_type(program, type));
    }
    return is_unmappable && !is_declared ? nullptr : member.name;
}
