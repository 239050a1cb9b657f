#include "pack/instant/dex_builder.h"

#include "base/text.h"
#include "pack/instant/dex_emitter.h"

static bool has_supertype_among(const struct builder_class *class,
                                const struct builder_class *others, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_equal(class->super, others[i].type) || strstr(class->interfaces, others[i].type))
            return true;
    return false;
}

/* Sorts topologically, because the format requires each class to follow its supertypes. */
static bool sort_classes(struct builder_class *classes, size_t count, struct error *error)
{
    for (size_t sorted_count = 0; sorted_count < count; sorted_count++) {
        size_t next = sorted_count;
        while (next < count &&
               has_supertype_among(&classes[next], classes + sorted_count, count - sorted_count))
            next++;
        if (next == count)
            return FAIL(error, ERROR_MALFORMED, "the fix's classes inherit from each other");
        struct builder_class ready = classes[next];
        classes[next] = classes[sorted_count];
        classes[sorted_count] = ready;
    }
    return true;
}

static bool collect_ids(struct dex_emitter *emitter, struct error *error)
{
    struct id_tables *ids = &emitter->ids;
    FOR_EACH (class, &emitter->builder->classes) {
        id_tables_add_types(ids, class->type);
        id_tables_add_types(ids, class->super);
        id_tables_add_types(ids, class->interfaces);
        id_tables_add(ids, symbol_from_string(class->source_file));
    }
    FOR_EACH (member, &emitter->builder->members)
        id_tables_add(ids, member->id);
    /* Adding a symbol allocates, so each distinct one is added once. */
    AUTO_FREE symbol_array referenced = {};
    FOR_EACH (relocation, &emitter->builder->relocations)
        array_push(&referenced, relocation->symbol);
    symbols_sort_unique(&referenced);
    FOR_EACH (symbol, &referenced)
        id_tables_add(ids, *symbol);
    FOR_EACH (annotation, &emitter->builder->annotations)
        if (annotation->kind != ANNOTATED_CLASS)
            id_tables_add(ids, annotation->target);
    id_tables_add(ids, receiver_check_method);
    return array_check(&referenced, error) && id_tables_sort(ids, error);
}

static void append_zeros(struct buffer *file, size_t count)
{
    uint8_t *zeros = buffer_extend(file, count);
    if (zeros)
        memset(zeros, 0, count);
}

static uint32_t get_type_index(const struct dex_emitter *emitter, const char *type)
{
    return id_tables_get_index(&emitter->ids, symbol_from_type(type));
}

static uint32_t get_string_index(const struct dex_emitter *emitter, const char *text)
{
    return id_tables_get_index(&emitter->ids, symbol_from_string(text));
}

static uint32_t write_type_list(struct dex_emitter *emitter, const char *types)
{
    if (!types_get_count(types))
        return 0;
    uint32_t offset = emitter_begin_item(emitter, DEX_TYPE_LISTS);
    buffer_u32(emitter->file, (uint32_t)types_get_count(types));
    for (types += *types == '('; type_get_length(types); types += type_get_length(types))
        buffer_u16(emitter->file,
                   (uint16_t)get_type_index(emitter, types_copy_first(emitter->ids.arena, types)));
    return offset;
}

static void write_tables(struct dex_emitter *emitter)
{
    const struct id_tables *ids = &emitter->ids;
    for (uint32_t i = 0; i < ids->tables[DEX_TYPE_IDS].count; i++)
        emitter_set_word(emitter, DEX_TYPE_IDS, i, 0,
                         get_string_index(emitter, ids->tables[DEX_TYPE_IDS].items[i].type));
    for (uint32_t i = 0; i < ids->tables[DEX_PROTO_IDS].count; i++) {
        const char *proto = ids->tables[DEX_PROTO_IDS].items[i].type;
        emitter_set_word(emitter, DEX_PROTO_IDS, i, 0,
                         id_tables_get_index(ids, proto_get_shorty(ids->arena, proto)));
        emitter_set_word(emitter, DEX_PROTO_IDS, i, 1,
                         get_type_index(emitter, proto_get_return_type(proto)));
        emitter_set_word(emitter, DEX_PROTO_IDS, i, 2, write_type_list(emitter, proto));
    }
    for (enum dex_section table = DEX_FIELD_IDS; table <= DEX_METHOD_IDS; table++) {
        for (uint32_t i = 0; i < ids->tables[table].count; i++) {
            struct symbol member = ids->tables[table].items[i];
            emitter_set_word(emitter, table, i, 0,
                             get_type_index(emitter, member.owner) |
                                 id_tables_get_index(ids, symbol_get_member_type(member)) << 16);
            emitter_set_word(emitter, table, i, 1, get_string_index(emitter, member.name));
        }
    }
    for (size_t i = 0; i < emitter->builder->classes.count; i++) {
        const struct builder_class *class = &emitter->builder->classes.items[i];
        const uint32_t words[] = {
            get_type_index(emitter, class->type), class->flags,
            get_type_index(emitter, class->super), write_type_list(emitter, class->interfaces),
            *class->source_file ? get_string_index(emitter, class->source_file) : DEX_NO_INDEX};
        for (size_t word = 0; word < COUNT_OF(words); word++)
            emitter_set_word(emitter, DEX_CLASS_DEFS, i, word, words[word]);
    }
}

static void write_strings(struct dex_emitter *emitter)
{
    for (uint32_t i = 0; i < emitter->ids.tables[DEX_STRING_IDS].count; i++) {
        const char *text = emitter->ids.tables[DEX_STRING_IDS].items[i].name;
        emitter_set_word(emitter, DEX_STRING_IDS, i, 0,
                         emitter_begin_item(emitter, DEX_STRING_DATA));
        size_t utf16_units = 0;
        for (const char *byte = text; *byte; byte++)
            utf16_units += (*byte & 0xC0) != 0x80;
        buffer_uleb(emitter->file, utf16_units);
        buffer_append(emitter->file, text, strlen(text) + 1);
    }
}

static void write_code(struct dex_emitter *emitter)
{
    const struct builder_member *members = emitter->builder->members.items;
    CLEANUP(buffer_free) struct buffer debug_info = {};
    for (size_t i = 0; i < emitter->builder->members.count; i++, debug_info.size = 0) {
        if (members[i].code.offset)
            emitter_copy_debug_info(&members[i], &debug_info);
        if (debug_info.size)
            emitter->member_offsets[i] = emitter_begin_item(emitter, DEX_DEBUG_INFO);
        buffer_append(emitter->file, debug_info.data, debug_info.size);
    }
    emitter->file->failed |= debug_info.failed;
    for (size_t i = 0; i < emitter->builder->members.count; i++) {
        if (!members[i].code.offset)
            continue;
        uint32_t debug_info_offset = emitter->member_offsets[i];
        emitter->member_offsets[i] = emitter_begin_item(emitter, DEX_CODE);
        emitter_copy_code(emitter, &members[i], debug_info_offset);
    }
}

static bool is_in_list(const struct builder_member *member, enum dex_member_list list)
{
    if (member->id.table == DEX_FIELD_IDS)
        return list == (member->flags & ACCESS_STATIC ? DEX_STATIC_FIELDS : DEX_INSTANCE_FIELDS);
    return list == (member->flags & ACCESS_DIRECT ? DEX_DIRECT_METHODS : DEX_VIRTUAL_METHODS);
}

/* A slice of the builder's sorted members. */
struct member_range {
    const struct builder_member *items;
    size_t count;
};

/* Returns a range of the members of `owner` that includes all those of `list`. */
static struct member_range find_members(const struct dex_builder *builder, const char *owner,
                                        enum dex_member_list list)
{
    const struct builder_member *members = builder->members.items;
    struct symbol key = {member_list_get_table(list), owner, "", ""};
    size_t start = 0, end = builder->members.count;
    while (start < end) {
        size_t middle = start + (end - start) / 2;
        if (symbol_compare(&members[middle].id, &key) < 0)
            start = middle + 1;
        else
            end = middle;
    }
    while (end < builder->members.count && text_equal(members[end].id.owner, owner))
        end++;
    return end > start ? (struct member_range){members + start, end - start}
                       : (struct member_range){};
}

static size_t count_members(struct member_range range, enum dex_member_list list)
{
    size_t count = 0;
    FOR_EACH (member, &range)
        count += is_in_list(member, list);
    return count;
}

/* Writes the values of the static fields, up to the last one that has an initial value. */
static void write_field_values(struct dex_emitter *emitter, size_t class_index)
{
    const char *owner = emitter->builder->classes.items[class_index].type;
    struct member_range range = find_members(emitter->builder, owner, DEX_STATIC_FIELDS);
    while (range.count && !range.items[range.count - 1].value.offset)
        range.count--;
    size_t count = count_members(range, DEX_STATIC_FIELDS);
    if (!count)
        return;
    emitter_set_word(emitter, DEX_CLASS_DEFS, class_index, CLASS_DEF_VALUES,
                     emitter_begin_item(emitter, DEX_ENCODED_ARRAYS));
    buffer_uleb(emitter->file, count);
    FOR_EACH (member, &range)
        if (is_in_list(member, DEX_STATIC_FIELDS))
            emitter_copy_field_value(emitter, member);
}

static void write_class_data(struct dex_emitter *emitter, const char *owner)
{
    for (enum dex_member_list list = 0; list < DEX_MEMBER_LIST_COUNT; list++)
        buffer_uleb(emitter->file,
                    count_members(find_members(emitter->builder, owner, list), list));
    for (enum dex_member_list list = 0; list < DEX_MEMBER_LIST_COUNT; list++) {
        uint32_t previous_index = 0;
        struct member_range range = find_members(emitter->builder, owner, list);
        FOR_EACH (member, &range) {
            if (!is_in_list(member, list))
                continue;
            uint32_t index = id_tables_get_index(&emitter->ids, member->id);
            buffer_uleb(emitter->file, index - previous_index);
            buffer_uleb(emitter->file, member->flags);
            if (list >= DEX_DIRECT_METHODS)
                buffer_uleb(emitter->file,
                            emitter->member_offsets[member - emitter->builder->members.items]);
            previous_index = index;
        }
    }
}

static void write_classes(struct dex_emitter *emitter)
{
    for (size_t i = 0; i < emitter->builder->classes.count; i++) {
        if (!emitter->builder->classes.items[i].static_values.offset) {
            write_field_values(emitter, i);
            continue;
        }
        emitter_set_word(emitter, DEX_CLASS_DEFS, i, CLASS_DEF_VALUES,
                         emitter_begin_item(emitter, DEX_ENCODED_ARRAYS));
        emitter_copy_static_values(emitter, &emitter->builder->classes.items[i].static_values);
    }
    for (size_t i = 0; i < emitter->builder->classes.count; i++) {
        emitter_set_word(emitter, DEX_CLASS_DEFS, i, CLASS_DEF_DATA,
                         emitter_begin_item(emitter, DEX_CLASS_DATA));
        write_class_data(emitter, emitter->builder->classes.items[i].type);
    }
}

static bool write_file(struct dex_emitter *emitter, struct error *error)
{
    emitter_begin_item(emitter, DEX_HEADER);
    append_zeros(emitter->file, DEX_HEADER_SIZE);
    for (enum dex_section table = 0; table < DEX_TABLE_COUNT; table++) {
        size_t count = table == DEX_CLASS_DEFS   ? emitter->builder->classes.count
                       : table <= DEX_METHOD_IDS ? emitter->ids.tables[table].count
                                                 : 0;
        while (count--) {
            emitter_begin_item(emitter, table);
            append_zeros(emitter->file, dex_section_formats[table].item_size);
        }
    }
    write_tables(emitter);
    write_strings(emitter);
    write_code(emitter);
    write_classes(emitter);
    bool ok = emitter_write_annotations(emitter, error);
    uint32_t map_offset = emitter_begin_item(emitter, DEX_MAP_LIST);
    append_zeros(emitter->file, dex_get_map_size(&emitter->layout));
    if (!ok || !buffer_check(emitter->file, error))
        return false;

    uint8_t *bytes = emitter->file->data;
    uint8_t signature[DEX_SIGNATURE_SIZE];
    emitter->layout.version = 38; /* supported since Android 8; allows default methods */
    emitter->layout.end = (uint32_t)emitter->file->size;
    dex_write_map(&emitter->layout, bytes + map_offset);
    dex_write_header(&emitter->layout, bytes);
    dex_compute_signature(buffer_span(emitter->file), signature);
    dex_write_checksums(bytes, emitter->file->size, signature);
    return true;
}

static_assert(offsetof(struct builder_member, id) == 0);

bool dex_builder_write(struct dex_builder *builder, struct string_arena *arena, struct buffer *file,
                       struct error *error)
{
    array_sort(&builder->members, symbol_compare);
    AUTO_FREE uint32_t *offsets = calloc(builder->members.count + 1, sizeof *offsets);
    struct dex_emitter emitter = {builder, .ids.arena = arena, .file = file,
                                  .member_offsets = offsets};
    bool ok = (offsets || FAIL_MEMORY(error)) && array_check(&builder->classes, error) &&
              array_check(&builder->members, error) && array_check(&builder->relocations, error) &&
              array_check(&builder->annotations, error) &&
              sort_classes(builder->classes.items, builder->classes.count, error) &&
              collect_ids(&emitter, error) && write_file(&emitter, error);
    id_tables_free(&emitter.ids);
    return ok;
}

void dex_builder_free(struct dex_builder *builder)
{
    array_free(&builder->classes);
    array_free(&builder->members);
    array_free(&builder->annotations);
    array_free(&builder->relocations);
}
