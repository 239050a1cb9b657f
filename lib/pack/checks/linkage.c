/* ART's rules for classes that load and references that resolve. A violation that the base already
 * has in its own code is not reported. Method handles and call sites are not checked. */

#include "base/text.h"
#include "format/dex/access.h"
#include "format/dex/instruction.h"
#include "format/dex/opcodes.h"
#include "pack/checks/checks.h"

/* The result for one type, field or method id, in the patched app. */
struct resolved_id {
    bool is_resolved, is_reported;
    const struct class_entry *owner; /* the class that the id names */
    struct resolution member;
};

struct linkage_scan {
    const struct hierarchy *hierarchy;
    struct diagnostics *diagnostics;
    const struct class_entry *class; /* the class being checked */
    struct resolved_id *ids[DEX_METHOD_IDS + 1];
};

static uint32_t get_class_flags(const struct class_entry *class)
{
    return class_get_definition(class).access_flags;
}

static bool can_access_class(const struct class_entry *referrer, const struct class_entry *class)
{
    return get_class_flags(class) & ACCESS_PUBLIC ||
           descriptor_has_same_package(referrer->descriptor, class->descriptor);
}

static void report_violation(const struct linkage_scan *scan, const char *verb, const char *target,
                             const char *violation)
{
    char name[CLASS_NAME_SIZE];
    diagnostics_add(scan->diagnostics, REFUSAL_LINKAGE, "%s: %s %s %s, %s",
                    scan->class->file->is_fix ? scan->class->file->name : "the base",
                    descriptor_format_name(scan->class->descriptor, name), verb, target, violation);
}

/* Each find_*_violation function returns a description, or nullptr if the rules hold. */

static const char *find_access_violation(const struct linkage_scan *scan, enum side side,
                                         struct resolved_id id)
{
    const struct class_entry *declaring = id.member.class;
    if (!can_access_class(scan->class, id.owner) && !can_access_class(scan->class, declaring))
        return "whose class is package-private";
    if (id.member.flags & ACCESS_PUBLIC || declaring == scan->class)
        return nullptr;
    if (id.member.flags & ACCESS_PRIVATE)
        return "which is private";
    if (descriptor_has_same_package(scan->class->descriptor, declaring->descriptor))
        return nullptr;
    if (!(id.member.flags & ACCESS_PROTECTED))
        return "which is package-private";
    return hierarchy_is_subtype(scan->hierarchy, side, scan->class, declaring)
               ? nullptr
               : "which is protected";
}

static const char *find_field_violation(const struct linkage_scan *scan, uint8_t opcode,
                                        struct resolution field)
{
    bool is_static = field.flags & ACCESS_STATIC;
    if (is_static != (opcode >= OP_FIRST_SGET))
        return is_static ? "which is static" : "which is not static";
    bool is_write = opcode >= (is_static ? OP_FIRST_SPUT : OP_FIRST_IPUT);
    return is_write && field.flags & ACCESS_FINAL && field.class != scan->class
               ? "which it writes but is final"
               : nullptr;
}

static const char *find_call_violation(uint8_t opcode, struct resolved_id id)
{
    uint32_t flags = id.member.flags;
    bool is_static = flags & ACCESS_STATIC;
    bool is_interface = get_class_flags(id.owner) & ACCESS_INTERFACE;
    if (opcode >= OP_INVOKE_VIRTUAL_RANGE)
        opcode -= OP_INVOKE_VIRTUAL_RANGE - OP_INVOKE_VIRTUAL;
    if (opcode == OP_INVOKE_VIRTUAL && is_interface)
        return "whose class is an interface";
    if (opcode == OP_INVOKE_INTERFACE && !is_interface)
        return "whose class is not an interface";
    if (is_static != (opcode == OP_INVOKE_STATIC))
        return is_static ? "which is static" : "which is not static";
    if (!is_static && !!(flags & ACCESS_DIRECT) != (opcode == OP_INVOKE_DIRECT))
        return flags & ACCESS_DIRECT ? "which is private" : "which is virtual";
    return opcode == OP_INVOKE_SUPER && flags & ACCESS_ABSTRACT &&
                   !(get_class_flags(id.member.class) & ACCESS_INTERFACE)
               ? "which is abstract"
               : nullptr;
}

static const char *find_use_violation(const struct linkage_scan *scan, enum side side,
                                      uint8_t opcode, struct resolved_id id)
{
    enum dex_section table = dex_opcodes[opcode].table;
    if (!id.owner || (table != DEX_TYPE_IDS && !id.member.class))
        return nullptr;
    if (table == DEX_TYPE_IDS) {
        if (opcode == OP_NEW_INSTANCE &&
            get_class_flags(id.owner) & (ACCESS_ABSTRACT | ACCESS_INTERFACE))
            return "which it instantiates but is abstract";
        return can_access_class(scan->class, id.owner) ? nullptr : "which is package-private";
    }
    const char *violation = table == DEX_FIELD_IDS ? find_field_violation(scan, opcode, id.member)
                                                   : find_call_violation(opcode, id);
    return violation ? violation : find_access_violation(scan, side, id);
}

static const char *get_element_type(const struct dex *dex, uint32_t type_index)
{
    const char *descriptor = dex_get_type_text(dex, type_index);
    return descriptor + strspn(descriptor, "[");
}

/* `target` may also be a type id. */
static struct resolved_id resolve_id(const struct hierarchy *hierarchy, enum side side,
                                     struct member target)
{
    bool is_type = target.table == DEX_TYPE_IDS;
    struct resolved_id id = {
        .is_resolved = true,
        .owner = hierarchy_find_class(hierarchy, side,
                                      is_type ? get_element_type(target.dex, target.index)
                                              : member_get_owner(target)),
    };
    if (id.owner && !is_type)
        id.member = hierarchy_resolve(hierarchy, side, id.owner, target);
    return id;
}

static void check_instruction(const struct linkage_scan *scan, struct span instruction)
{
    uint8_t opcode = instruction.data[0];
    struct member target = {&scan->class->file->dex, dex_opcodes[opcode].table, 0};
    if (opcode >= OP_FIRST_DYNAMIC ||
        (target.table != DEX_TYPE_IDS && target.table != DEX_FIELD_IDS &&
         target.table != DEX_METHOD_IDS))
        return;
    target.index = load_u16(instruction.data + 2);
    if (target.index >= dex_get_count(target.dex, target.table))
        return;
    struct resolved_id *id = &scan->ids[target.table][target.index];
    if (!id->is_resolved)
        *id = resolve_id(scan->hierarchy, SIDE_PATCHED, target);
    const char *violation = find_use_violation(scan, SIDE_PATCHED, opcode, *id);
    if (!violation || id->is_reported ||
        (!scan->class->file->is_fix &&
         find_use_violation(scan, SIDE_BASE, opcode,
                            resolve_id(scan->hierarchy, SIDE_BASE, target))))
        return;
    id->is_reported = true;
    char text[CLASS_NAME_SIZE];
    report_violation(scan, "uses",
                     target.table == DEX_TYPE_IDS
                         ? descriptor_format_name(id->owner->descriptor, text)
                         : member_format_name(target, text),
                     violation);
}

static const char *find_supertype_violation(const struct linkage_scan *scan, enum side side,
                                            const char *descriptor, bool is_implemented)
{
    const struct class_entry *supertype = hierarchy_find_class(scan->hierarchy, side, descriptor);
    if (!supertype)
        return nullptr;
    if (!!(get_class_flags(supertype) & ACCESS_INTERFACE) != is_implemented)
        return is_implemented ? "which is not an interface" : "which is an interface";
    if (get_class_flags(supertype) & ACCESS_FINAL)
        return "which is final";
    return can_access_class(scan->class, supertype) ? nullptr : "which is package-private";
}

static void check_supertype(const struct linkage_scan *scan, const char *descriptor,
                            bool is_implemented)
{
    char name[CLASS_NAME_SIZE];
    const char *violation =
        find_supertype_violation(scan, SIDE_PATCHED, descriptor, is_implemented);
    if (violation && (scan->class->file->is_fix ||
                      !find_supertype_violation(scan, SIDE_BASE, descriptor, is_implemented)))
        report_violation(scan, is_implemented ? "implements" : "extends",
                         descriptor_format_name(descriptor, name), violation);
}

/* Returns the class whose final method `method` of scan->class overrides, or nullptr. */
static const struct class_entry *find_final_overridden(const struct linkage_scan *scan,
                                                       enum side side, struct member method)
{
    const struct class_entry *superclass =
        hierarchy_find_class(scan->hierarchy, side, class_get_superclass(scan->class));
    struct resolution overridden =
        superclass ? hierarchy_resolve(scan->hierarchy, side, superclass, method)
                   : (struct resolution){};
    bool is_violation =
        overridden.class && overridden.flags & ACCESS_FINAL &&
        !(overridden.flags & ACCESS_DIRECT) &&
        (overridden.flags & (ACCESS_PUBLIC | ACCESS_PROTECTED) ||
         descriptor_has_same_package(scan->class->descriptor, overridden.class->descriptor));
    return is_violation ? overridden.class : nullptr;
}

static void check_override(const struct linkage_scan *scan, struct member method)
{
    const struct class_entry *declaring = find_final_overridden(scan, SIDE_PATCHED, method);
    if (!declaring ||
        (!scan->class->file->is_fix && find_final_overridden(scan, SIDE_BASE, method)))
        return;
    char text[CLASS_NAME_SIZE], name[CLASS_NAME_SIZE], violation[2 * CLASS_NAME_SIZE];
    text_format(violation, sizeof violation, "which overrides a final method of %s",
                descriptor_format_name(declaring->descriptor, name));
    report_violation(scan, "declares", member_format_name(method, text), violation);
}

/* For the abstract `method` of a supertype of the concrete `class`. */
static const char *find_implementation_violation(const struct hierarchy *hierarchy, enum side side,
                                                 const struct class_entry *class,
                                                 struct member method)
{
    const struct class_entry *declaring =
        hierarchy_find_class(hierarchy, side, member_get_owner(method));
    if (!declaring || get_class_flags(class) & (ACCESS_ABSTRACT | ACCESS_INTERFACE))
        return nullptr;
    struct resolution found = hierarchy_resolve(hierarchy, side, class, method);
    if (!found.class || found.may_be_in_platform)
        return nullptr;
    if (found.flags & (ACCESS_ABSTRACT | ACCESS_DIRECT))
        return "which it does not implement";
    return get_class_flags(declaring) & ACCESS_INTERFACE && !(found.flags & ACCESS_PUBLIC)
               ? "whose implementation is not public"
               : nullptr;
}

static void check_implementations(const struct linkage_scan *scan,
                                  const struct class_entry *supertype)
{
    const struct hierarchy *hierarchy = scan->hierarchy;
    const struct class_entry *old =
        hierarchy_find_class(hierarchy, SIDE_BASE, scan->class->descriptor);
    for (struct dex_members members = class_get_members(supertype); dex_next_member(&members);) {
        if (members.list != DEX_VIRTUAL_METHODS || !(members.access_flags & ACCESS_ABSTRACT))
            continue;
        struct member method = {&supertype->file->dex, DEX_METHOD_IDS, members.index};
        const char *violation =
            find_implementation_violation(hierarchy, SIDE_PATCHED, scan->class, method);
        char text[CLASS_NAME_SIZE];
        if (violation && !(old && find_implementation_violation(hierarchy, SIDE_BASE, old, method)))
            report_violation(scan, "inherits", member_format_name(method, text), violation);
    }
}

/* Only a warning: finding a use of an instance as the removed supertype needs type inference. */
static void warn_of_lost_supertype(const struct linkage_scan *scan, const char *descriptor)
{
    const struct class_entry *supertype =
        hierarchy_find_class(scan->hierarchy, SIDE_PATCHED, descriptor);
    char name[CLASS_NAME_SIZE], supertype_name[CLASS_NAME_SIZE];
    if (supertype && !hierarchy_is_subtype(scan->hierarchy, SIDE_PATCHED, scan->class, supertype))
        diagnostics_add(
            scan->diagnostics, DIAGNOSTIC_WARNING,
            "%s: %s is no longer a subtype of %s, so code that uses it as one will fail",
            scan->class->file->name, descriptor_format_name(scan->class->descriptor, name),
            descriptor_format_name(descriptor, supertype_name));
}

/* Checks the rules that depend on supertypes, if the fix defines the class or one of them. */
static bool check_inheritance(const struct linkage_scan *scan, struct error *error)
{
    size_t count = hierarchy_list_supertypes(scan->hierarchy, SIDE_PATCHED, scan->class);
    bool is_affected = false;
    for (size_t i = 0; i < count; i++)
        is_affected |= scan->hierarchy->queue[i]->file->is_fix;
    if (!is_affected)
        return true;
    const struct class_entry **supertypes = calloc(count, sizeof *supertypes);
    if (!supertypes)
        return FAIL_MEMORY(error);
    memcpy(supertypes, scan->hierarchy->queue, count * sizeof *supertypes);
    for (size_t i = 1; i < count; i++)
        check_implementations(scan, supertypes[i]);
    free(supertypes);

    const char *descriptor;
    for (uint32_t i = 0; (descriptor = class_get_supertype(scan->class, i)); i++)
        check_supertype(scan, descriptor, i > 0);
    const struct class_entry *old =
        hierarchy_find_class(scan->hierarchy, SIDE_BASE, scan->class->descriptor);
    for (uint32_t i = 0; old && (descriptor = class_get_supertype(old, i)); i++)
        warn_of_lost_supertype(scan, descriptor);
    for (struct dex_members members = class_get_members(scan->class); dex_next_member(&members);)
        if (members.list == DEX_VIRTUAL_METHODS)
            check_override(scan,
                           (struct member){&scan->class->file->dex, DEX_METHOD_IDS, members.index});
    return true;
}

static void check_methods(const struct linkage_scan *scan)
{
    for (struct dex_members members = class_get_members(scan->class); dex_next_member(&members);) {
        if (!members.code_offset)
            continue;
        struct cursor code = cursor_at(scan->class->file->dex.bytes, members.code_offset);
        struct cursor instructions = cursor_at(dex_read_code(&code).instructions, 0);
        for (struct span next; (next = dex_next_instruction(&instructions)).size;)
            check_instruction(scan, next);
    }
}

static bool check_file(struct linkage_scan *scan, const struct class_file *file,
                       struct error *error)
{
    bool ok = true;
    for (enum dex_section table = 0; table < COUNT_OF(scan->ids); table++) {
        scan->ids[table] = calloc((size_t)dex_get_count(&file->dex, table) + 1, sizeof **scan->ids);
        ok = ok && (scan->ids[table] || FAIL_MEMORY(error));
    }
    for (uint32_t i = 0; ok && i < dex_get_count(&file->dex, DEX_CLASS_DEFS); i++) {
        scan->class =
            classes_find(scan->hierarchy->classes,
                         dex_get_type_text(&file->dex, dex_get_class(&file->dex, i).type));
        if (scan->class->file != file)
            continue;
        ok = check_inheritance(scan, error);
        check_methods(scan);
    }
    for (enum dex_section table = 0; table < COUNT_OF(scan->ids); table++)
        free(scan->ids[table]);
    return ok;
}

bool check_linkage(const struct hierarchy *hierarchy, struct diagnostics *diagnostics,
                   struct error *error)
{
    struct linkage_scan scan = {.hierarchy = hierarchy, .diagnostics = diagnostics};
    for (const struct class_file *file = hierarchy->classes->files; file; file = file->next)
        if (!check_file(&scan, file, error))
            return false;
    return true;
}
