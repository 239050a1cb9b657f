#include "pack/instant/linker.h"

#include <inttypes.h>

#include "base/text.h"
#include "pack/checks/checks.h"

constexpr int MAX_REPLACEMENTS = 256;
constexpr int MAX_BUILDER_ITEMS = 4096;

static const char *get_source_file(const struct class_entry *class)
{
    return dex_get_string_text(&class->file->dex, class_get_definition(class).source_file);
}

/* Returns the descriptor of the builder's class for `class`, which it adds if absent. The name
 * includes the patch number, because a class loader cannot redefine an earlier patch's class. */
static const char *get_or_add_class(struct linker *linker, const struct class_entry *class,
                                    const char *referrer_type, const char *file)
{
    for (size_t i = 0; i < linker->class_sources.count; i++)
        if (linker->class_sources.items[i].class == class)
            return linker->builder.classes.items[i].type;
    const char *name = class->descriptor + descriptor_get_package_length(class->descriptor);
    struct builder_class new_class = {
        .type = arena_format(&linker->program->arena, "%.*s%.*s$Patch%" PRIu64 "_%zu;",
                             (int)descriptor_get_package_length(referrer_type), referrer_type,
                             (int)strcspn(name, ";"), name, linker->patch_number,
                             linker->class_sources.count),
        .interfaces = "",
        .source_file = file,
        .flags = ACCESS_PUBLIC | ACCESS_ABSTRACT | ACCESS_SYNTHETIC,
    };
    if (array_push(&linker->builder.classes, new_class))
        array_push(&linker->class_sources, (struct class_source){class, false});
    return new_class.type;
}

const char *linker_import_class(struct linker *linker, const struct class_entry *class,
                                const char *referrer_type)
{
    return get_or_add_class(linker, class, referrer_type, get_source_file(class));
}

static void add_member(struct linker *linker, struct builder_member member,
                       struct declaration source)
{
    member.code =
        (struct source_item){.dex = &source.class->file->dex, .offset = source.code_offset};
    if (array_push(&linker->builder.members, member))
        array_push(&linker->member_sources, source);
}

static bool is_same_declaration(struct declaration a, struct declaration b)
{
    return a.class == b.class && symbol_equal(a.id, b.id);
}

static const struct replacement *find_replacement(const struct linker *linker,
                                                  struct declaration target)
{
    FOR_EACH (replacement, &linker->replacements)
        if (is_same_declaration(replacement->target, target))
            return replacement;
    return nullptr;
}

static struct symbol add_to_helper(struct linker *linker, const struct class_entry *patched_class,
                                   struct declaration method, const char *type,
                                   bool checks_receiver)
{
    struct string_arena *arena = &linker->program->arena;
    bool is_static = method.flags & ACCESS_STATIC;
    struct symbol id = {
        DEX_METHOD_IDS,
        get_or_add_class(linker, patched_class, patched_class->descriptor,
                         get_source_file(method.class)),
        method.id.name,
        is_static ? type : arena_format(arena, "(%s%s", patched_class->descriptor, type + 1)};
    for (size_t i = 0; i < linker->member_sources.count; i++)
        if (symbol_equal(linker->builder.members.items[i].id, id))
            id.name = arena_format(arena, "%s$%zu", id.name, linker->member_sources.count);
    add_member(linker,
               (struct builder_member){.id = id,
                                       .flags = ACCESS_PUBLIC | ACCESS_STATIC,
                                       .checks_receiver = checks_receiver && !is_static},
               method);
    return id;
}

struct symbol linker_move_to_helper(struct linker *linker, const struct class_entry *patched_class,
                                    struct declaration method, const char *type)
{
    const struct replacement *replaced = find_replacement(linker, method);
    if (replaced)
        return replaced->substitute;
    for (size_t i = 0; i < linker->member_sources.count; i++)
        if (is_same_declaration(linker->member_sources.items[i], method))
            return linker->builder.members.items[i].id;
    return add_to_helper(linker, patched_class, method, type, true);
}

/* Returns the reason why `method` cannot replace `target`, or nullptr if it can. */
static const char *get_refusal_reason(struct declaration method, struct declaration target)
{
    if ((target.flags | method.flags) & ACCESS_CONSTRUCTOR)
        return "a constructor or a static initializer runs only in its own class";
    if (class_get_definition(target.class).access_flags & ACCESS_INTERFACE)
        return "ART copies an interface's methods into the classes that implement it";
    if (!target.code_offset)
        return "it is abstract or native";
    if (!method.code_offset)
        return "its replacement has no body";
    if (is_loader_class(target.class->descriptor))
        return "it is part of the loader";
    if ((target.flags ^ method.flags) & ACCESS_STATIC)
        return target.flags & ACCESS_STATIC ? "it is static in the base, and its replacement is not"
                                            : "its replacement is static, and it is not";
    return nullptr;
}

static const char *get_base_type(void *program, const char *type)
{
    return program_resolve_fix_class(program, type).type;
}

/* Finds the method to replace, given in source names. Sets `*problem` if the base lacks it. */
static struct declaration find_target(struct program *program, struct symbol requested,
                                      const char **problem)
{
    struct resolved_class patched_class = program_resolve_fix_class(program, requested.owner);
    if (!patched_class.class || is_new_class(patched_class)) {
        *problem = "the base has no such class";
        return (struct declaration){};
    }
    const char *type = types_rename(&program->arena, requested.type, get_base_type, program);
    struct declaration target =
        program_resolve_member(program, patched_class, requested, type, false).declaration;
    if (target.class == patched_class.class)
        return target;
    if (target.class)
        *problem = arena_format(&program->arena, "its class only inherits it: replace %s",
                                program_format_member(program, target.id));
    else if (declaration_find(&program->arena, patched_class.class, DEX_METHOD_IDS, requested.name,
                              nullptr)
                 .class)
        *problem = "the base's method of that name has other parameters or another result";
    else
        *problem = program->mapping.text.size
                       ? "the base has no such method, or R8 changed its signature"
                       : "the base has no such method";
    return (struct declaration){};
}

static void add_replacement(struct linker *linker, const struct annotated_method *annotated)
{
    struct program *program = linker->program;
    struct declaration method = annotated->method;
    struct symbol requested = {
        DEX_METHOD_IDS, program_substitute_targets(program, method.class->descriptor),
        annotated->target_name, program_substitute_targets(program, method.id.type)};
    const char *text = symbol_format(&program->arena, requested), *problem = nullptr;
    const char *inliner = mapping_find_inliner(&program->mapping, &program->arena, requested);
    struct declaration target = find_target(program, requested, &problem);
    if (target.class)
        problem = find_replacement(linker, target) ? "the fix replaces it twice"
                                                   : get_refusal_reason(method, target);
    else if (inliner)
        problem = arena_format(&program->arena, "R8 inlined it away, into %s", inliner);
    if (problem || !target.class) {
        diagnostics_add(program->diagnostics, REFUSAL_INSTANT_TARGET, "%s cannot be replaced: %s",
                        text, problem);
        return;
    }
    if (inliner)
        diagnostics_add(program->diagnostics, REFUSAL_INLINING,
                        "%s would keep its old body in %s, where R8 inlined it", text, inliner);
    /* Only a private method's substitute is ever called directly. */
    struct replacement replacement = {
        target,
        add_to_helper(linker, target.class, method, target.id.type, target.flags & ACCESS_PRIVATE)};
    array_push(&linker->replacements, replacement);
}

/* Makes anything that is not private public, because imported classes may land in different
 * packages. */
static uint32_t get_imported_flags(uint32_t flags)
{
    bool is_private = flags & ACCESS_PRIVATE;
    return is_private ? flags : (flags & ~(uint32_t)ACCESS_PROTECTED) | ACCESS_PUBLIC;
}

static bool link_new_class(struct linker *linker, size_t index)
{
    struct program *program = linker->program;
    const struct class_entry *class = linker->class_sources.items[index].class;
    struct site site = {linker, linker->program, index, {.class = class}};
    struct builder_class new_class = linker->builder.classes.items[index];
    new_class.flags = get_imported_flags(class_get_definition(class).access_flags);
    new_class.super = site_link_types(&site, class_get_superclass(class));
    new_class.interfaces = site_link_types(&site, types_join_interfaces(&program->arena, class));
    new_class.static_values = (struct source_item){
        .dex = &class->file->dex, .offset = class_get_definition(class).static_values_offset};
    bool is_valid = site_link_item(&site, DEX_ENCODED_ARRAYS, &new_class.static_values);
    linker->builder.classes.items[index] = new_class;

    struct dex_members members = class_get_members(class);
    while (dex_next_member(&members) && linker->member_sources.count <= MAX_BUILDER_ITEMS) {
        struct declaration declared = declaration_read(&program->arena, class, &members);
        struct symbol id = {declared.id.table, new_class.type, nullptr,
                            site_link_types(&site, declared.id.type)};
        struct resolved_class self = {class->descriptor, class};
        id.name = program_resolve_member(program, self, declared.id, id.type, false).name;
        add_member(linker,
                   (struct builder_member){.id = id, .flags = get_imported_flags(declared.flags)},
                   declared);
    }
    return is_valid && !members.cursor.failed;
}

static bool link_member(struct linker *linker, size_t index)
{
    struct site site = {linker, linker->program, 0, linker->member_sources.items[index]};
    struct builder_member member = linker->builder.members.items[index];
    while (site.class_index + 1 < linker->class_sources.count &&
           !text_equal(linker->builder.classes.items[site.class_index].type, member.id.owner))
        site.class_index++;
    bool is_valid = site_link_item(&site, DEX_CODE, &member.code);
    linker->builder.members.items[index] = member;
    return is_valid;
}

/* Sets a helper's superclass. It needs the platform superclass of the patched class, for protected
 * members. It skips the app's superclasses unless `extends_super` is set, because initializing the
 * helper would initialize them. */
static void select_helper_superclass(struct linker *linker, size_t index)
{
    const struct class_source *source = &linker->class_sources.items[index];
    struct ancestry ancestry = program_get_ancestry(
        linker->program,
        program_resolve_base_class(linker->program, class_get_superclass(source->class)));
    size_t super_index = 0;
    while (!source->extends_super && ancestry.items[super_index].class &&
           super_index + 1 < ancestry.count)
        super_index++;
    linker->builder.classes.items[index].super = ancestry.items[super_index].type;
}

/* Links each class and member once. Linking one may append more of both. */
static bool link_all(struct linker *linker, struct error *error)
{
    for (size_t class_index = 0, member_index = 0; class_index < linker->class_sources.count ||
                                                   member_index < linker->member_sources.count;) {
        if (linker->class_sources.count + linker->member_sources.count > MAX_BUILDER_ITEMS)
            return FAIL(error, ERROR_LIMIT,
                        "the fix needs more than %d classes, fields and methods: use --fixed",
                        MAX_BUILDER_ITEMS);
        bool is_valid = true;
        if (class_index == linker->class_sources.count)
            is_valid = link_member(linker, member_index++);
        else if (linker->class_sources.items[class_index++].class->file->is_fix)
            is_valid = link_new_class(linker, class_index - 1);
        if (!is_valid)
            return FAIL(error, ERROR_MALFORMED, "a dex file is damaged in code that the fix needs");
    }
    for (size_t i = 0; i < linker->class_sources.count; i++)
        if (!linker->class_sources.items[i].class->file->is_fix)
            select_helper_superclass(linker, i);
    return true;
}

bool linker_link_fix(struct program *program, uint64_t patch_number, struct linker *linker,
                     struct error *error)
{
    *linker = (struct linker){.program = program, .patch_number = patch_number};
    size_t count = program->annotated_methods.count;
    if (count > MAX_REPLACEMENTS) {
        diagnostics_add(program->diagnostics, REFUSAL_INSTANT_TARGET,
                        "the fix replaces %zu methods; the limit is %d", count, MAX_REPLACEMENTS);
        return diagnostics_check(program->diagnostics, error);
    }
    FOR_EACH (annotated, &program->annotated_methods)
        add_replacement(linker, annotated);
    return array_check(&linker->class_sources, error) &&
           array_check(&linker->builder.classes, error) && link_all(linker, error) &&
           array_check(&linker->class_sources, error) &&
           array_check(&linker->member_sources, error) &&
           array_check(&linker->replacements, error) && array_check(&linker->opened_members, error);
}

void linker_free(struct linker *linker)
{
    dex_builder_free(&linker->builder);
    array_free(&linker->class_sources);
    array_free(&linker->member_sources);
    array_free(&linker->replacements);
    array_free(&linker->opened_members);
}
