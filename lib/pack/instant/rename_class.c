/* Copies the fix's classes to a dex_builder, and translates their names to the base's. */
#include "base/text.h"
#include "format/dex/walk.h"
#include "pack/instant/name_map.h"

#define SIGNATURE_ANNOTATION "Ldalvik/annotation/Signature;"

struct renamer {
    struct dex_builder *builder;
    struct program *program;
    const struct class_entry *class;
    const struct dex *dex;
    struct span instructions;                 /* of the method being walked */
    struct symbol *cache[DEX_METHOD_IDS + 1]; /* by table and index; a null name if not yet set */
    bool is_malformed, has_method_handle;
};

static struct symbol rename_symbol(struct renamer *renamer, enum dex_section table, uint32_t index)
{
    struct program *program = renamer->program;
    if (table == DEX_PROTO_IDS || table > DEX_METHOD_IDS) {
        renamer->has_method_handle = true;
        return symbol_from_string("");
    }
    if (index >= dex_get_count(renamer->dex, table)) {
        renamer->is_malformed = true;
        return symbol_from_string("");
    }
    struct symbol *cached = &renamer->cache[table][index];
    if (cached->name)
        return *cached;
    struct symbol symbol = symbol_read(&program->arena, renamer->dex, table, index);
    renamer->is_malformed |= table != DEX_STRING_IDS && !*symbol.type;
    const char *name =
        table >= DEX_FIELD_IDS ? name_map_rename_member(program, symbol) : symbol.name;
    if (!name)
        diagnostics_add(program->diagnostics, REFUSAL_REFERENCES,
                        "%s: %s uses %s, which R8 removed or gave another type",
                        renamer->class->file->name,
                        types_format(&program->arena, renamer->class->descriptor),
                        symbol_format(&program->arena, symbol));
    return *cached = (struct symbol){table, name_map_rename_types(program, symbol.owner),
                                     name ? name : symbol.name,
                                     name_map_rename_types(program, symbol.type)};
}

static struct source_item begin_source_item(const struct renamer *renamer, size_t offset)
{
    return (struct source_item){renamer->dex, (uint32_t)offset, renamer->builder->relocations.count,
                                0};
}

static void end_source_item(const struct renamer *renamer, struct source_item *item)
{
    item->relocation_count = renamer->builder->relocations.count - item->first_relocation;
}

/* Validates the item, which also bounds the depth of its values. */
static bool is_well_formed(struct renamer *renamer, enum dex_section section, uint32_t offset)
{
    struct cursor cursor = cursor_at(renamer->dex->bytes, offset);
    renamer->is_malformed |= !offset || !dex_walk(section, &cursor, nullptr, nullptr);
    return !renamer->is_malformed;
}

/* ---- Values and annotations ---- */

/* A generic signature is an array of strings, in which each class name starts an element. */
static const char *rename_signature_element(struct program *program, const char *element)
{
    int length = (int)strcspn(element, "<;");
    const char *type = arena_format(&program->arena, "%.*s;", length, element);
    if (*type != 'L')
        return element;
    type = name_map_rename_types(program, type);
    return arena_format(&program->arena, "%.*s%s", (int)strlen(type) - 1, type, element + length);
}

static void rename_annotation(struct renamer *renamer, struct cursor *cursor);

// NOLINTNEXTLINE(misc-no-recursion): at most DEX_MAX_VALUE_DEPTH levels
static void rename_value(struct renamer *renamer, struct cursor *cursor, bool is_signature)
{
    struct dex_value value = dex_read_value(cursor);
    if (value.type == DEX_VALUE_ARRAY) {
        for (uint64_t remaining = cursor_uleb(cursor); remaining; remaining--)
            rename_value(renamer, cursor, is_signature);
    } else if (value.type == DEX_VALUE_ANNOTATION) {
        rename_annotation(renamer, cursor);
    } else if (value.table != DEX_NO_TABLE) {
        struct symbol symbol = rename_symbol(renamer, value.table, (uint32_t)value.bits);
        if (is_signature && value.type == DEX_VALUE_STRING)
            symbol.name = rename_signature_element(renamer->program, symbol.name);
        array_push(&renamer->builder->relocations, (struct relocation){.symbol = symbol});
    }
}

// NOLINTNEXTLINE(misc-no-recursion): at most DEX_MAX_VALUE_DEPTH levels
static void rename_annotation(struct renamer *renamer, struct cursor *cursor)
{
    uint32_t type_index = (uint32_t)cursor_uleb(cursor);
    const char *type = dex_get_type_text(renamer->dex, type_index);
    array_push(&renamer->builder->relocations,
               (struct relocation){.symbol = rename_symbol(renamer, DEX_TYPE_IDS, type_index)});
    for (uint64_t remaining = cursor_uleb(cursor); remaining; remaining--) {
        const char *name = dex_get_string_text(renamer->dex, (uint32_t)cursor_uleb(cursor));
        name = mapping_rename_element(&renamer->program->mapping, type, name);
        array_push(&renamer->builder->relocations,
                   (struct relocation){.symbol = symbol_from_string(name)});
        rename_value(renamer, cursor, text_equal(type, SIGNATURE_ANNOTATION));
    }
}

static void add_annotation_set(struct renamer *renamer, struct builder_annotation annotation,
                               uint32_t set_offset)
{
    if (!set_offset || !is_well_formed(renamer, DEX_ANNOTATION_SETS, set_offset))
        return;
    struct cursor set = cursor_at(renamer->dex->bytes, set_offset);
    for (uint32_t remaining = cursor_u32(&set); remaining; remaining--) {
        uint32_t offset = cursor_u32(&set);
        if (!is_well_formed(renamer, DEX_ANNOTATIONS, offset))
            return;
        struct cursor item = cursor_at(renamer->dex->bytes, offset);
        cursor_skip(&item, 1); /* the visibility */
        annotation.item = begin_source_item(renamer, offset);
        struct cursor type_field = item;
        annotation.type = name_map_rename_types(
            renamer->program, dex_get_type_text(renamer->dex, (uint32_t)cursor_uleb(&type_field)));
        rename_annotation(renamer, &item);
        end_source_item(renamer, &annotation.item);
        array_push(&renamer->builder->annotations, annotation);
    }
}

static void add_parameter_annotations(struct renamer *renamer, struct builder_annotation annotation,
                                      uint32_t list_offset)
{
    if (!is_well_formed(renamer, DEX_ANNOTATION_SET_LISTS, list_offset))
        return;
    struct cursor list = cursor_at(renamer->dex->bytes, list_offset);
    annotation.parameter_count = cursor_u32(&list);
    for (; annotation.parameter_index < annotation.parameter_count; annotation.parameter_index++)
        add_annotation_set(renamer, annotation, cursor_u32(&list));
}

static void add_annotations(struct renamer *renamer, const char *type, uint32_t directory_offset)
{
    if (!directory_offset || !is_well_formed(renamer, DEX_DIRECTORIES, directory_offset))
        return;
    struct cursor directory = cursor_at(renamer->dex->bytes, directory_offset);
    struct builder_annotation annotation = {.target = {DEX_TYPE_IDS, type, "", ""}};
    add_annotation_set(renamer, annotation, cursor_u32(&directory));
    uint32_t counts[ANNOTATED_KIND_COUNT];
    for (enum annotated_kind kind = ANNOTATED_FIELD; kind < ANNOTATED_KIND_COUNT; kind++)
        counts[kind] = cursor_u32(&directory);
    for (annotation.kind = ANNOTATED_FIELD; annotation.kind < ANNOTATED_KIND_COUNT;
         annotation.kind++) {
        for (uint32_t remaining = counts[annotation.kind]; remaining; remaining--) {
            annotation.target = rename_symbol(
                renamer, annotation.kind == ANNOTATED_FIELD ? DEX_FIELD_IDS : DEX_METHOD_IDS,
                cursor_u32(&directory));
            renamer->is_malformed |= !text_equal(annotation.target.owner, type);
            (annotation.kind == ANNOTATED_PARAMETER
                 ? add_parameter_annotations
                 : add_annotation_set)(renamer, annotation, cursor_u32(&directory));
        }
    }
}

/* ---- Members ---- */

static void visit_code_reference(void *context, const struct dex_reference *reference)
{
    struct renamer *renamer = context;
    if (reference->target == DEX_DEBUG_INFO)
        return;
    const uint8_t *operand = renamer->dex->bytes.data + reference->at;
    bool is_in_instruction = operand < renamer->instructions.data + renamer->instructions.size;
    array_push(&renamer->builder->relocations,
               (struct relocation){reference->at, is_in_instruction ? operand[-2] : 0,
                                   rename_symbol(renamer, reference->target, reference->value)});
}

static struct source_item rename_code(struct renamer *renamer, uint32_t offset)
{
    struct source_item code = begin_source_item(renamer, offset);
    if (!offset)
        return code;
    struct cursor cursor = cursor_at(renamer->dex->bytes, offset), header = cursor;
    renamer->instructions = dex_read_code(&header).instructions;
    renamer->is_malformed |= !dex_walk(DEX_CODE, &cursor, visit_code_reference, renamer);
    end_source_item(renamer, &code);
    return code;
}

/* R8 makes members public when it moves their users to other packages. A private instance method
 * stays private, because its callers use invoke-direct. */
static uint32_t widen_access(struct renamer *renamer, const struct class_entry *base_class,
                             struct symbol id, uint32_t flags)
{
    bool is_private_method =
        id.table == DEX_METHOD_IDS && (flags & ACCESS_DIRECT) == ACCESS_PRIVATE;
    if (!base_class || is_private_method ||
        !(declaration_find(&renamer->program->arena, base_class, id.table, id.name, id.type).flags &
          ACCESS_PUBLIC))
        return flags;
    return (flags & ~(uint32_t)(ACCESS_PRIVATE | ACCESS_PROTECTED)) | ACCESS_PUBLIC;
}

static void add_members(struct renamer *renamer, const char *type,
                        const struct class_entry *base_class)
{
    uint32_t values_offset = class_get_definition(renamer->class).static_values_offset;
    struct cursor values = cursor_at(renamer->dex->bytes, values_offset);
    uint64_t value_count =
        values_offset && is_well_formed(renamer, DEX_ENCODED_ARRAYS, values_offset)
            ? cursor_uleb(&values)
            : 0;
    struct dex_members members = class_get_members(renamer->class);
    while (dex_next_member(&members)) {
        struct builder_member member = {
            .id = rename_symbol(renamer, member_list_get_table(members.list), members.index),
        };
        renamer->is_malformed |= !text_equal(member.id.owner, type);
        member.flags = widen_access(renamer, base_class, member.id, members.access_flags);
        member.code = rename_code(renamer, members.code_offset);
        if (members.list == DEX_STATIC_FIELDS && value_count) {
            value_count--;
            member.value = begin_source_item(renamer, values.at);
            rename_value(renamer, &values, false);
            end_source_item(renamer, &member.value);
        }
        array_push(&renamer->builder->members, member);
    }
    renamer->is_malformed |= members.cursor.failed;
}

static bool add_class(struct renamer *renamer, const struct class_entry *class, struct error *error)
{
    struct program *program = renamer->program;
    renamer->class = class;
    struct dex_class definition = class_get_definition(class);
    struct builder_class renamed = {
        .type = name_map_rename_types(program, class->descriptor),
        .super = name_map_rename_types(program, class_get_superclass(class)),
        .source_file = dex_get_string_text(renamer->dex, definition.source_file),
        .interfaces = name_map_rename_types(program, types_join_interfaces(&program->arena, class)),
        .flags = definition.access_flags,
    };
    const struct class_entry *base_class = classes_find(&program->base, renamed.type);
    if (base_class)
        renamed.flags |= class_get_definition(base_class).access_flags & ACCESS_PUBLIC;
    array_push(&renamer->builder->classes, renamed);
    add_members(renamer, renamed.type, base_class);
    add_annotations(renamer, renamed.type, definition.directory_offset);
    const char *name = types_format(&program->arena, class->descriptor);
    if (renamer->has_method_handle)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "--mapping cannot translate the method handle or lambda in %s: let D8 desugar "
                    "it, or build the fix with R8's -applymapping",
                    name);
    return !renamer->is_malformed || FAIL(error, ERROR_MALFORMED, "the class %s is damaged", name);
}

bool name_map_rename_classes(struct dex_builder *builder, struct program *program,
                             const struct class_file *file, struct error *error)
{
    const struct dex *dex = &file->dex;
    struct renamer renamer = {.builder = builder, .program = program, .dex = dex};
    bool ok = true;
    for (enum dex_section table = 0; table < COUNT_OF(renamer.cache); table++) {
        renamer.cache[table] = calloc((size_t)dex_get_count(dex, table) + 1, sizeof(struct symbol));
        ok = ok && (renamer.cache[table] || FAIL_MEMORY(error));
    }
    /* In the file's order, in which supertypes already come first. */
    for (uint32_t i = 0; ok && i < dex_get_count(dex, DEX_CLASS_DEFS); i++)
        ok = add_class(
            &renamer,
            &(struct class_entry){dex_get_type_text(dex, dex_get_class(dex, i).type), file, i},
            error);
    for (enum dex_section table = 0; table < COUNT_OF(renamer.cache); table++)
        free(renamer.cache[table]);
    return ok;
}
