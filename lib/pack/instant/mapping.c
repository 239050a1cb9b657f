#include "pack/instant/mapping.h"

#include "base/text.h"
#include "pack/inputs/text_split.h"

#define ARROW " -> "
#define WHITESPACE " \t"

/* Names are in Java's notation, and point into mapping.text. */
struct mapped_class {
    const char *original, *minified;
    size_t first_member, member_count;
};

/* [RANGE:]TYPE [CLASS.]NAME[(PARAMETERS)[:LINES]] -> NEW */
struct mapped_member {
    const char *owner, *range, *type, *name, *minified;
    const char *parameters;    /* nullptr for a field */
    const char *residual_type; /* its descriptor in the build, if a comment gives that */
    bool inlined;              /* into the method of the next line */
};

static void parse_comment(struct mapping *mapping, char *line)
{
    if (text_starts_with(line, "# pg_map_id: "))
        mapping->id = text_split(line, ": ");
    if (!mapping->members.count || !strstr(line, "com.android.tools.r8.residualsignature"))
        return;
    char *signature = text_split(line, "\"signature\":\"");
    if (signature && text_split(signature, "\""))
        mapping->members.items[mapping->members.count - 1].residual_type = signature;
}

static bool parse_member(struct mapping *mapping, struct mapped_class *class, char *line,
                         const char *minified)
{
    struct mapped_member member = {.owner = class->original, .range = "", .minified = minified};
    size_t range = strspn(line, "0123456789:");
    if (range) {
        member.range = line;
        line[range - 1] = 0;
    }
    member.type = line + range;
    char *name = text_split(line + range, " ");
    char *parameters = name ? text_split(name, "(") : nullptr;
    if (!name || (parameters && !text_split(parameters, ")")))
        return false;
    member.parameters = parameters;
    member.name = name;
    char *dot = strrchr(name, '.');
    if (dot) {
        *dot = 0;
        member.owner = name;
        member.name = dot + 1;
    }
    if (range && class->member_count) {
        struct mapped_member *previous = &mapping->members.items[mapping->members.count - 1];
        if (text_equal(previous->range, member.range) && text_equal(previous->minified, minified))
            previous->inlined = true;
    }
    if (array_push(&mapping->members, member))
        class->member_count++;
    return true;
}

static bool parse_line(struct mapping *mapping, char *line)
{
    line += strspn(line, WHITESPACE);
    size_t length = strlen(line);
    while (length && strchr(WHITESPACE, line[length - 1]))
        line[--length] = 0;
    if (!*line || *line == '#') {
        parse_comment(mapping, line);
        return true;
    }
    char *minified = text_split(line, ARROW);
    if (minified && text_split(minified, ":")) {
        array_push(&mapping->by_original,
                   (struct mapped_class){line, minified, mapping->members.count, 0});
        return true;
    }
    size_t count = mapping->by_original.count;
    return minified && count &&
           parse_member(mapping, &mapping->by_original.items[count - 1], line, minified);
}

static int compare_original_names(const void *a, const void *b)
{
    return strcmp(((const struct mapped_class *)a)->original,
                  ((const struct mapped_class *)b)->original);
}

static int compare_minified_names(const void *a, const void *b)
{
    return strcmp(((const struct mapped_class *)a)->minified,
                  ((const struct mapped_class *)b)->minified);
}

bool mapping_parse(struct buffer *text, struct mapping *mapping, struct error *error)
{
    buffer_u8(text, 0);
    *mapping = (struct mapping){.text = *text};
    *text = (struct buffer){};
    if (!buffer_check(&mapping->text, error))
        return false;
    if (strlen((const char *)mapping->text.data) != mapping->text.size - 1)
        return FAIL(error, ERROR_MALFORMED, "it contains a NUL byte: save it as UTF-8 text");
    char *line = (char *)text_without_bom(buffer_span(&mapping->text)).data;
    for (size_t number = 1; line; number++) {
        char *next = text_split_line(line);
        if (!parse_line(mapping, line))
            return FAIL(error, ERROR_MALFORMED, "line %zu is not one of R8's mapping.txt", number);
        line = next;
    }
    if (!mapping->by_original.count)
        return FAIL(error, ERROR_MALFORMED, "it lists no class, so it is not R8's mapping.txt");
    FOR_EACH (class, &mapping->by_original)
        array_push(&mapping->by_minified, *class);
    array_sort(&mapping->by_original, compare_original_names);
    array_sort(&mapping->by_minified, compare_minified_names);
    return array_check(&mapping->by_original, error) && array_check(&mapping->by_minified, error) &&
           array_check(&mapping->members, error);
}

void mapping_free(struct mapping *mapping)
{
    buffer_free(&mapping->text);
    array_free(&mapping->by_original);
    array_free(&mapping->by_minified);
    array_free(&mapping->members);
}

static const struct mapped_class *find_class(const struct mapping *mapping, const char *type)
{
    char name[CLASS_NAME_SIZE];
    struct mapped_class key = {.original = descriptor_format_name(type, name)};
    return *type == 'L' ? array_find(&mapping->by_original, &key, compare_original_names) : nullptr;
}

const char *mapping_get_minified_class(const struct mapping *mapping, struct string_arena *arena,
                                       const char *original)
{
    const struct mapped_class *class = find_class(mapping, original);
    return class ? type_from_java_name(arena, class->minified) : nullptr;
}

const char *mapping_get_original_class(const struct mapping *mapping, struct string_arena *arena,
                                       const char *type)
{
    char name[CLASS_NAME_SIZE];
    struct mapped_class key = {.minified = descriptor_format_name(type, name)};
    const struct mapped_class *class =
        *type == 'L' ? array_find(&mapping->by_minified, &key, compare_minified_names) : nullptr;
    return class ? type_from_java_name(arena, class->original) : type;
}

static struct mapped_member convert_to_java(struct string_arena *arena, struct symbol symbol)
{
    bool is_method = symbol.table == DEX_METHOD_IDS;
    return (struct mapped_member){
        .owner = types_format(arena, symbol.owner),
        .name = symbol.name,
        .type = types_format(arena, is_method ? proto_get_return_type(symbol.type) : symbol.type),
        .parameters = is_method ? types_format(arena, symbol.type) : nullptr,
    };
}

static bool has_same_type(const struct mapped_member *a, const struct mapped_member *b)
{
    return text_equal(a->type, b->type) && !a->parameters == !b->parameters &&
           (!a->parameters || text_equal(a->parameters, b->parameters));
}

static bool is_same_member(const struct mapped_member *a, const struct mapped_member *b)
{
    return text_equal(a->name, b->name) && text_equal(a->owner, b->owner) && has_same_type(a, b);
}

const char *mapping_get_member_name(const struct mapping *mapping, struct string_arena *arena,
                                    struct symbol original, const char *new_type)
{
    const struct mapped_class *class = find_class(mapping, original.owner);
    struct mapped_member key = convert_to_java(arena, original);
    /* R8 leaves out members that keep their names. */
    const char *default_name = original.name;
    for (size_t i = 0; class && i < class->member_count; i++) {
        const struct mapped_member *member = &mapping->members.items[class->first_member + i];
        if (member->inlined)
            continue;
        bool type_matches = member->residual_type ? text_equal(member->residual_type, new_type)
                                                  : has_same_type(member, &key);
        if (is_same_member(member, &key))
            return type_matches ? member->minified : nullptr;
        if (type_matches && text_equal(member->minified, original.name))
            default_name = nullptr;
    }
    return default_name;
}

const char *mapping_find_inliner(const struct mapping *mapping, struct string_arena *arena,
                                 struct symbol original)
{
    struct mapped_member key = convert_to_java(arena, original);
    FOR_EACH (member, &mapping->members)
        if (member->inlined && is_same_member(member, &key))
            return arena_format(arena, "%s.%s", member[1].owner, member[1].name);
    return nullptr;
}

const char *mapping_rename_element(const struct mapping *mapping, const char *annotation_type,
                                   const char *name)
{
    const struct mapped_class *class = find_class(mapping, annotation_type);
    for (size_t i = 0; class && i < class->member_count; i++) {
        const struct mapped_member *member = &mapping->members.items[class->first_member + i];
        if (member->parameters && text_equal(member->name, name))
            return member->minified;
    }
    return name;
}

void mapping_visit_inlinings(const struct mapping *mapping, inlining_visitor visit, void *context)
{
    FOR_EACH (class, &mapping->by_original) {
        for (size_t j = 0; j < class->member_count; j++) {
            const struct mapped_member *member = &mapping->members.items[class->first_member + j];
            if (!text_equal(member->owner, class->original) && member->parameters)
                visit(context, member->owner, member->name, class->original);
        }
    }
}
