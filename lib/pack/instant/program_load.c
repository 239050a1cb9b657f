/* Loads a struct program: the base, its mapping, and the fix with its annotated methods. */
#include "base/file.h"
#include "base/text.h"
#include "pack/instant/program.h"

#define PATCHD_ANNOTATION "Lorg/patchd/Replace;"
#define ANDFIX_ANNOTATION "Lcom/alipay/euler/andfix/annotation/MethodReplace;"

constexpr size_t MAX_FIX_SIZE = 64 << 20;
constexpr size_t MAX_MAPPING_SIZE = 1 << 30;

/* Replaces `contents`, a zip, with its classes.dex. */
static bool unpack_apatch(struct buffer *contents, struct error *error)
{
    struct zip zip;
    struct buffer dex = {};
    bool ok = zip_open(buffer_span(contents), &zip, error) ||
              FAIL_IN(error, "neither a dex file nor an .apatch");
    const struct zip_entry *entry = ok ? zip_find(&zip, "classes.dex") : nullptr;
    ok = ok && (entry || FAIL(error, ERROR_MALFORMED, "the archive has no classes.dex")) &&
         zip_extract(&zip, entry, &dex, error);
    zip_close(&zip);
    buffer_free(contents);
    *contents = dex;
    return ok;
}

static bool read_fix(const char *path, struct classes *classes, struct error *error)
{
    struct buffer contents = {};
    bool ok = file_read(path, MAX_FIX_SIZE, &contents, error) &&
              (dex_has_magic(buffer_span(&contents)) || unpack_apatch(&contents, error) ||
               FAIL_IN(error, "%s", path)) &&
              classes_add_loose(classes, path, &contents, error);
    buffer_free(&contents);
    classes_sort(classes);
    return ok;
}

static bool read_mapping(const char *path, struct mapping *mapping, struct error *error)
{
    CLEANUP(buffer_free) struct buffer text = {};
    return file_read(path, MAX_MAPPING_SIZE, &text, error) &&
           (mapping_parse(&text, mapping, error) || FAIL_IN(error, "%s", path));
}

/* Returns the JSON marker string that R8 adds to its dex files, or nullptr. It starts with "~", so
 * it is near the end of the sorted string table. */
static const char *find_r8_marker(const struct classes *base)
{
    for (const struct class_file *file = base->files; file; file = file->next) {
        for (uint32_t i = dex_get_count(&file->dex, DEX_STRING_IDS); i-- > 0;) {
            const char *text = dex_get_string_text(&file->dex, i);
            if (text_starts_with(text, "~~R8{"))
                return text;
            if ((uint8_t)*text < '~')
                break;
        }
    }
    return nullptr;
}

static void check_mapping(struct program *program, const char *path)
{
    const char *marker = find_r8_marker(&program->base), *id = program->mapping.id;
    if (marker && !path)
        diagnostics_add(program->diagnostics, REFUSAL_INSTANT_MAPPING,
                        "R8 made the base, and only its mapping.txt tells what it renamed and "
                        "inlined: give --mapping");
    if (marker && id && strstr(marker, "\"pg-map-id\"") &&
        !strstr(marker, arena_format(&program->arena, "\"pg-map-id\":\"%s\"", id)))
        diagnostics_add(program->diagnostics, REFUSAL_WRONG_MAPPING,
                        "%s is another build's mapping: the base does not have its pg_map_id, %s",
                        path, id);
}

static void add_annotated_method(struct program *program, struct declaration method,
                                 const char *target_class, const char *name)
{
    struct replacement_class replacement_class = {
        method.class, type_from_java_name(&program->arena, target_class)};
    const struct replacement_class *existing =
        program_find_replacement_class(program, method.class->descriptor);
    const char *text = symbol_format(&program->arena, method.id);
    if (!*target_class || !*name) {
        diagnostics_add(program->diagnostics, REFUSAL_INSTANT_TARGET,
                        "the annotation of %s needs both `clazz` and `method`", text);
    } else if (existing && !text_equal(existing->target, replacement_class.target)) {
        diagnostics_add(
            program->diagnostics, REFUSAL_INSTANT_TARGET,
            "%s patches %s, but is in the replacement class for %s: write a class for each", text,
            target_class, types_format(&program->arena, existing->target));
    } else {
        if (!existing)
            array_push(&program->replacement_classes, replacement_class);
        array_push(&program->annotated_methods, (struct annotated_method){method, name});
    }
}

static void read_annotation(struct program *program, const struct class_entry *class,
                            uint32_t method, uint32_t offset)
{
    const struct dex *dex = &class->file->dex;
    struct cursor cursor = cursor_at(dex->bytes, offset);
    cursor_skip(&cursor, 1); /* its visibility */
    const char *type = dex_get_type_text(dex, (uint32_t)cursor_uleb(&cursor));
    if (!text_equal(type, PATCHD_ANNOTATION) && !text_equal(type, ANDFIX_ANNOTATION))
        return;
    const char *target_class = "", *target_name = "";
    for (uint64_t remaining = cursor_uleb(&cursor); remaining && !cursor.failed; remaining--) {
        const char *element = dex_get_string_text(dex, (uint32_t)cursor_uleb(&cursor));
        struct dex_value value = dex_read_value(&cursor);
        if (value.type != DEX_VALUE_STRING)
            break;
        if (text_equal(element, "clazz"))
            target_class = dex_get_string_text(dex, (uint32_t)value.bits);
        if (text_equal(element, "method"))
            target_name = dex_get_string_text(dex, (uint32_t)value.bits);
    }
    struct symbol id = symbol_read(&program->arena, dex, DEX_METHOD_IDS, method);
    struct declaration declared =
        declaration_find(&program->arena, class, id.table, id.name, id.type);
    if (declared.class)
        add_annotated_method(program, declared, target_class, target_name);
}

static bool read_annotations(struct program *program, const struct class_entry *class,
                             struct error *error)
{
    constexpr size_t FIELD_ANNOTATION_SIZE = 8;
    struct span bytes = class->file->dex.bytes;
    uint32_t offset = class_get_definition(class).directory_offset;
    if (!offset)
        return true;
    struct cursor directory = cursor_at(bytes, offset);
    cursor_u32(&directory); /* the class's annotations */
    uint64_t field_count = cursor_u32(&directory);
    uint32_t method_count = cursor_u32(&directory);
    cursor_u32(&directory); /* the number of parameter lists */
    cursor_skip(&directory, field_count * FIELD_ANNOTATION_SIZE);
    while (method_count-- && !directory.failed) {
        uint32_t method = cursor_u32(&directory);
        struct cursor set = cursor_at(bytes, cursor_u32(&directory));
        for (uint32_t remaining = cursor_u32(&set); remaining && !set.failed; remaining--)
            read_annotation(program, class, method, cursor_u32(&set));
        directory.failed |= set.failed;
    }
    return !directory.failed ||
           FAIL(error, ERROR_MALFORMED, "%s is damaged in its annotations", class->file->name);
}

bool program_open_base(const struct build *base, const char *mapping_path, struct program *program,
                       struct error *error)
{
    if ((mapping_path && !read_mapping(mapping_path, &program->mapping, error)) ||
        !classes_add_build(&program->base, base, error))
        return false;
    check_mapping(program, mapping_path);
    return hierarchy_open(&program->base, &program->hierarchy, error) ||
           FAIL_IN(error, "%s", base->path);
}

bool program_open(const struct build *base, const char *fix_path, const char *mapping_path,
                  struct diagnostics *diagnostics, struct program *program, struct error *error)
{
    *program = (struct program){.diagnostics = diagnostics};
    if (!read_fix(fix_path, &program->fix, error) ||
        !program_open_base(base, mapping_path, program, error))
        return false;
    for (size_t i = 0; i < classes_get_count(&program->fix); i++)
        if (!read_annotations(program, classes_get_entry(&program->fix, i), error))
            return false;
    return array_check(&program->replacement_classes, error) &&
           array_check(&program->annotated_methods, error) &&
           (program->annotated_methods.count || diagnostics->counts[REFUSAL_INSTANT_TARGET] ||
            FAIL(error, ERROR_REFUSED,
                 "no method in %s has the annotation org.patchd.Replace or AndFix's MethodReplace",
                 fix_path));
}

void program_close(struct program *program)
{
    array_free(&program->replacement_classes);
    array_free(&program->annotated_methods);
    mapping_free(&program->mapping);
    hierarchy_close(&program->hierarchy);
    classes_free(&program->base);
    classes_free(&program->fix);
    string_arena_free(&program->arena);
}
