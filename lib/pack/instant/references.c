/* Relocates the references in code that the linker copies, and refuses those that would fail to
 * resolve, or to pass an access check, in the new class. */
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "format/dex/instruction.h"
#include "format/dex/opcodes.h"
#include "format/dex/walk.h"
#include "pack/instant/linker.h"

constexpr uint8_t RANGE_OPCODE_OFFSET = OP_INVOKE_VIRTUAL_RANGE - OP_INVOKE_VIRTUAL;

/* One reference to a field or a method. */
struct reference {
    const struct site *site;
    struct member member;
    struct symbol original; /* as in the source dex */
    uint8_t opcode;         /* for a call, never the range form */
    struct symbol result;   /* as in the new dex */
};

static bool is_from_base(const struct site *site)
{
    return !site->source.class->file->is_fix;
}

/* Returns the descriptor of the new class that contains the site. */
static const char *get_site_type(const struct site *site)
{
    return site->linker->builder.classes.items[site->class_index].type;
}

/* Returns the patched class if the site is in a helper, and nullptr in an imported class. */
static const struct class_entry *get_patched_class(const struct site *site)
{
    const struct class_entry *class = site->linker->class_sources.items[site->class_index].class;
    return class->file->is_fix ? nullptr : class;
}

/* Adds a diagnostic that starts with the name of the site's method or class. */
PRINTF_LIKE(3, 4)
static void report_problem(const struct site *site, enum diagnostic_kind kind, const char *format,
                           ...)
{
    char problem[ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    struct program *program = site->program;
    diagnostics_add(program->diagnostics, kind, "%s %s",
                    site->source.id.name
                        ? program_format_member(program, site->source.id)
                        : types_format(&program->arena, site->source.class->descriptor),
                    problem);
}

static struct resolved_class resolve_class(const struct site *site, const char *type)
{
    return is_from_base(site) ? program_resolve_base_class(site->program, type)
                              : program_resolve_fix_class(site->program, type);
}

static const char *link_class(void *context, const char *type)
{
    const struct site *site = context;
    struct program *program = site->program;
    struct resolved_class class = resolve_class(site, type);
    if (is_new_class(class))
        return linker_import_class(site->linker, class.class, get_site_type(site));
    if (!class.class && !is_from_base(site) && !hierarchy_has_type(&program->hierarchy, class.type))
        report_problem(site, REFUSAL_INSTANT_REFERENCES, "uses the class %s, which the base lacks",
                       types_format(&program->arena, type));
    return class.type;
}

const char *site_link_types(const struct site *site, const char *types)
{
    return types_rename(&site->program->arena, types, link_class, (void *)site);
}

/* Links a class that an instruction names, and checks access to it. ART does not check access to
 * classes that occur only in signatures. */
static const char *link_named_class(const struct site *site, const char *type)
{
    const char *element = type + strspn(type, "[");
    struct resolved_class class = resolve_class(site, element);
    struct program *program = site->program;
    const char *name = types_format(&program->arena, element);
    if (!class.class || is_new_class(class))
        return site_link_types(site, type);
    if (!descriptor_has_same_package(class.type, get_site_type(site)) &&
        !(class_get_definition(class.class).access_flags & ACCESS_PUBLIC))
        report_problem(site, REFUSAL_INSTANT_REFERENCES,
                       "uses the class %s, which is inaccessible outside its package", name);
    /* A nested class in both the fix and the base is probably anonymous, and its number may denote
     * a different class in each. */
    const char *outer = site->source.class->descriptor;
    size_t outer_length = strlen(outer) - 1;
    if (!is_from_base(site) && strncmp(element, outer, outer_length) == 0 &&
        element[outer_length] == '$' && classes_find(&program->fix, element) &&
        !program_find_replacement_class(program, element))
        report_problem(site, DIAGNOSTIC_WARNING, "uses the base's %s, not the one in the fix",
                       name);
    return site_link_types(site, type);
}

static const char *format_reference(const struct reference *reference)
{
    struct symbol member = reference->original;
    member.owner = program_substitute_targets(reference->site->program, member.owner);
    return symbol_format(&reference->site->program->arena, member);
}

static void redirect_to_helper(struct reference *reference, const struct class_entry *patched_class,
                               struct declaration method)
{
    reference->result = linker_move_to_helper(reference->site->linker, patched_class, method,
                                              reference->result.type);
    reference->opcode = OP_INVOKE_STATIC;
}

static void open_member(struct linker *linker, struct declaration member)
{
    FOR_EACH (entry, &linker->opened_members)
        if (symbol_equal(entry->id, member.id))
            return;
    array_push(&linker->opened_members, member);
}

static void link_private_member(struct reference *reference, struct declaration member)
{
    /* Opening a private instance method would make it virtual, so it is copied instead. */
    if (member.id.table == DEX_FIELD_IDS || member.flags & (ACCESS_STATIC | ACCESS_CONSTRUCTOR))
        open_member(reference->site->linker, member);
    else if (member.code_offset)
        redirect_to_helper(reference, member.class, member);
    else
        report_problem(reference->site, REFUSAL_INSTANT_REFERENCES,
                       "calls %s, which is private and native", format_reference(reference));
}

static void link_inherited_member(struct reference *reference, struct declaration member)
{
    const struct site *site = reference->site;
    const struct class_entry *class = site->linker->class_sources.items[site->class_index].class;
    struct ancestry ancestry =
        program_get_ancestry(site->program, (struct resolved_class){class->descriptor, class});
    if (member.flags & ACCESS_PROTECTED && ancestry_contains(&ancestry, member.id.owner))
        site->linker->class_sources.items[site->class_index].extends_super = true;
    else
        report_problem(site, REFUSAL_INSTANT_REFERENCES,
                       "uses %s, which is inaccessible outside its package",
                       format_reference(reference));
}

static void link_base_member(struct reference *reference, struct declaration member)
{
    const struct site *site = reference->site;
    uint8_t opcode = reference->opcode;
    bool is_field = member.id.table == DEX_FIELD_IDS;
    bool is_static_access = is_field ? opcode >= OP_FIRST_SGET : opcode == OP_INVOKE_STATIC;
    if (is_static_access != !!(member.flags & ACCESS_STATIC)) {
        report_problem(site, REFUSAL_INSTANT_REFERENCES, "uses %s, which is %sstatic in the base",
                       format_reference(reference), is_static_access ? "not " : "");
        return;
    }
    if (is_field && member.flags & ACCESS_FINAL &&
        opcode >= (is_static_access ? OP_FIRST_SPUT : OP_FIRST_IPUT))
        report_problem(site, REFUSAL_INSTANT_REFERENCES, "writes %s, which is final",
                       format_reference(reference));
    if (opcode == OP_INVOKE_DIRECT && !(member.flags & ACCESS_DIRECT))
        reference->opcode = OP_INVOKE_VIRTUAL;
    if (member.flags & ACCESS_PUBLIC)
        return;
    if (!descriptor_has_same_package(member.id.owner, get_site_type(site)))
        link_inherited_member(reference, member);
    else if (member.flags & ACCESS_PRIVATE)
        link_private_member(reference, member);
}

/* Links a member that may be inherited from a platform class, whose definition is not available. It
 * is accepted if the base refers to it, if Object has it, or if the compiler resolved it against
 * classes that R8 did not rename. */
static void link_platform_member(struct reference *reference, struct resolved_class owner,
                                 struct declaration declared)
{
    const struct site *site = reference->site;
    struct program *program = site->program;
    if (reference->opcode == OP_INVOKE_DIRECT && owner.class)
        reference->opcode = OP_INVOKE_VIRTUAL;
    bool resolved_by_compiler = !declared.class && !program->mapping.text.size;
    if (owner.class && !is_from_base(site) && !resolved_by_compiler &&
        !platform_may_declare(OBJECT_TYPE, reference->original) &&
        !hierarchy_is_external_member(&program->hierarchy, reference->member))
        report_problem(site, REFUSAL_INSTANT_PLATFORM,
                       "uses %s, which the base lacks, unless it inherits that from the platform",
                       format_reference(reference));
}

/* Returns the class in which the search for the method starts. */
static struct resolved_class link_super_call(struct reference *reference,
                                             struct resolved_class owner)
{
    const struct site *site = reference->site;
    const struct class_entry *patched_class = get_patched_class(site);
    if (owner.class == patched_class)
        report_problem(site, REFUSAL_INSTANT_REFERENCES,
                       "calls %s through `super`, but is in the replacement class for that class",
                       format_reference(reference));
    if (strstr(types_join_interfaces(&site->program->arena, site->source.class),
               reference->original.owner))
        report_problem(site, REFUSAL_INSTANT_REFERENCES,
                       "calls the default method %s through `super`", format_reference(reference));
    site->linker->class_sources.items[site->class_index].extends_super = true;
    reference->result.owner = class_get_superclass(patched_class);
    return program_resolve_base_class(site->program, class_get_superclass(patched_class));
}

/* Looks `original` up in its owner, if that is a replacement class, or else in the owner's one. */
static struct declaration find_in_replacement_class(struct program *program, struct symbol original)
{
    const char *target = program_substitute_targets(program, original.owner);
    const struct replacement_class *owner_class =
        program_find_replacement_class(program, original.owner);
    FOR_EACH (replacement_class, &program->replacement_classes)
        if (owner_class ? replacement_class == owner_class
                        : text_equal(replacement_class->target, target))
            return declaration_find(&program->arena, replacement_class->class, original.table,
                                    original.name, original.type);
    return (struct declaration){};
}

/* An annotated method's name may differ from its target's. A call to it is a call to the target. */
static const char *get_target_name(const struct program *program, struct declaration method)
{
    FOR_EACH (annotated, &program->annotated_methods)
        if (symbol_equal(annotated->method.id, method.id))
            return annotated->target_name;
    return method.id.name;
}

static void link_member(struct reference *reference)
{
    const struct site *site = reference->site;
    struct program *program = site->program;
    struct symbol original = reference->original;
    reference->result = (struct symbol){original.table, link_named_class(site, original.owner),
                                        original.name, site_link_types(site, original.type)};
    struct resolved_class owner = resolve_class(site, original.owner);
    struct declaration declared = {};
    if (reference->opcode == OP_INVOKE_SUPER && get_patched_class(site))
        owner = link_super_call(reference, owner);
    else if (!is_from_base(site))
        declared = find_in_replacement_class(program, original);
    if (!owner.class)
        return;
    if (declared.class)
        original.name = get_target_name(program, declared);
    struct resolved_member found = program_resolve_member(
        program, owner, original, reference->result.type, is_from_base(site));
    reference->result.name = found.name;
    /* The compiler numbers accessors and lambdas per class, so the base's method of the same name
     * may be a different one. */
    bool is_generated = declared.flags & ACCESS_SYNTHETIC && declared.flags & ACCESS_DIRECT &&
                        text_equal(declared.id.owner, original.owner);
    if (declared.code_offset && !(declared.flags & ACCESS_CONSTRUCTOR) &&
        (is_generated || found.result != LOOKUP_FOUND))
        redirect_to_helper(reference, owner.class, declared);
    else if (found.result == LOOKUP_UNKNOWN)
        link_platform_member(reference, owner, declared);
    else if (found.result == LOOKUP_MISSING && !is_from_base(site))
        report_problem(site, REFUSAL_INSTANT_REFERENCES, "uses %s, which the base lacks",
                       format_reference(reference));
    else if (found.result == LOOKUP_FOUND && !found.declaration.class->file->is_fix)
        link_base_member(reference, found.declaration);
}

struct item_visitor {
    const struct site *site;
    struct span instructions;
    bool is_malformed;
};

static void link_relocation(const struct site *site, const struct dex_reference *original,
                            struct relocation *relocation)
{
    const struct dex *dex = &site->source.class->file->dex;
    if (relocation->symbol.table == DEX_TYPE_IDS) {
        relocation->symbol.type = link_named_class(site, relocation->symbol.type);
    } else if (relocation->symbol.table != DEX_STRING_IDS) {
        uint8_t range_offset =
            relocation->opcode >= OP_INVOKE_VIRTUAL_RANGE ? RANGE_OPCODE_OFFSET : 0;
        struct reference reference = {
            .site = site,
            .member = {dex, original->target, original->value},
            .original = relocation->symbol,
            .opcode = relocation->opcode - range_offset,
        };
        link_member(&reference);
        relocation->symbol = reference.result;
        relocation->opcode = reference.opcode + range_offset;
    }
}

static void visit_reference(void *context, const struct dex_reference *original)
{
    struct item_visitor *visitor = context;
    const struct site *site = visitor->site;
    const struct dex *dex = &site->source.class->file->dex;
    if (original->target == DEX_DEBUG_INFO)
        return;
    const uint8_t *operand = dex->bytes.data + original->at;
    struct span code = visitor->instructions;
    struct relocation relocation = {.offset = original->at};
    if (code.size && operand < code.data + code.size)
        relocation.opcode = operand[-2];
    bool is_member = original->target == DEX_FIELD_IDS || original->target == DEX_METHOD_IDS;
    if (original->target == DEX_PROTO_IDS || original->target > DEX_METHOD_IDS ||
        relocation.opcode >= OP_FIRST_DYNAMIC || (is_member && !relocation.opcode)) {
        report_problem(
            site, REFUSAL_INSTANT_REFERENCES,
            "uses a method handle or a lambda that is not desugared: compile it with D8");
        return;
    }
    relocation.symbol = symbol_read(&site->program->arena, dex, original->target, original->value);
    if (original->value >= dex_get_count(dex, original->target) ||
        (original->target != DEX_STRING_IDS && !*relocation.symbol.type)) {
        visitor->is_malformed = true;
        return;
    }
    link_relocation(site, original, &relocation);
    array_push(&site->linker->builder.relocations, relocation);
}

bool site_link_item(const struct site *site, enum dex_section section, struct source_item *item)
{
    if (!item->offset)
        return true;
    const struct dex_builder *builder = &site->linker->builder;
    struct cursor cursor = cursor_at(item->dex->bytes, item->offset), header = cursor;
    struct item_visitor visitor = {.site = site};
    if (section == DEX_CODE)
        visitor.instructions = dex_read_code(&header).instructions;
    item->first_relocation = builder->relocations.count;
    bool is_valid = dex_walk(section, &cursor, visit_reference, &visitor);
    item->relocation_count = builder->relocations.count - item->first_relocation;
    return is_valid && !visitor.is_malformed;
}
