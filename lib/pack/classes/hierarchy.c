#include "pack/classes/hierarchy.h"

#include "base/text.h"
#include "format/dex/access.h"
#include "pack/hash.h"

static const char *const platform_packages[] = {
    "Landroid/",
    "Ldalvik/",
    "Ljava/",
    "Ljavax/crypto/",
    "Ljavax/microedition/",
    "Ljavax/net/",
    "Ljavax/security/",
    "Ljavax/sql/",
    "Ljavax/xml/",
    "Llibcore/",
    "Lorg/json/",
    "Lorg/w3c/dom/",
    "Lorg/xml/sax/",
    "Lorg/xmlpull/",
    "Lsun/",
    "Lorg/apache/http/",
    "Lcom/android/internal/",
};
/* Libraries in the android namespace that apps bundle, and that R8 may therefore rename. */
static const char *const bundled_packages[] = {
    "Landroid/arch/",
    "Landroid/databinding/",
    "Landroid/support/",
};
static const char *const memberless_types[] = {
    "Ljava/lang/Object;",
    "Ljava/io/Serializable;",
    "Ljava/lang/Cloneable;",
};
static const char *const object_methods[] = {
    "clone",  "equals",    "finalize", "getClass", "hashCode",
    "notify", "notifyAll", "toString", "wait",
};

#define MATCHES_ANY(predicate, text, list) matches_any(predicate, text, list, COUNT_OF(list))

static bool matches_any(bool (*predicate)(const char *, const char *), const char *text,
                        const char *const *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (predicate(text, list[i]))
            return true;
    return false;
}

static int compare_hashes(const void *a, const void *b)
{
    return COMPARE_NUMBERS(load_u64(a), load_u64(b));
}

static bool has_external_hash(const struct hierarchy *hierarchy, uint64_t hash)
{
    return array_find(&hierarchy->external, &hash, compare_hashes);
}

static struct dex_member_id get_member_id(struct member member)
{
    return (member.table == DEX_FIELD_IDS ? dex_get_field : dex_get_method)(member.dex,
                                                                            member.index);
}

const char *member_get_owner(struct member member)
{
    return dex_get_type_text(member.dex, get_member_id(member).owner);
}

/* Hashes the member's name and type. */
static uint64_t hash_signature(struct member member)
{
    struct dex_member_id id = get_member_id(member);
    uint64_t hash = hash_add_text(member.table, dex_get_string_text(member.dex, id.name));
    if (member.table == DEX_FIELD_IDS)
        return hash_add_text(hash, dex_get_type_text(member.dex, id.type));
    struct dex_proto proto = dex_get_proto(member.dex, id.type);
    for (uint32_t i = 0; i < min_size(proto.parameters.count, UINT8_MAX); i++)
        hash = hash_add_text(
            hash, dex_get_type_text(member.dex, dex_get_type_list_entry(proto.parameters, i)));
    return hash_add_text(hash, dex_get_type_text(member.dex, proto.return_type));
}

const char *member_format_name(struct member member, char text[CLASS_NAME_SIZE])
{
    struct dex_member_id id = get_member_id(member);
    descriptor_format_name(member_get_owner(member), text);
    text_append(text, CLASS_NAME_SIZE, ".%s", dex_get_string_text(member.dex, id.name));
    if (member.table == DEX_FIELD_IDS) {
        text_append(text, CLASS_NAME_SIZE, ":%s", dex_get_type_text(member.dex, id.type));
        return text;
    }
    struct dex_proto proto = dex_get_proto(member.dex, id.type);
    text_append(text, CLASS_NAME_SIZE, "(");
    for (uint32_t i = 0; i < min_size(proto.parameters.count, UINT8_MAX); i++)
        text_append(text, CLASS_NAME_SIZE, "%s",
                    dex_get_type_text(member.dex, dex_get_type_list_entry(proto.parameters, i)));
    text_append(text, CLASS_NAME_SIZE, ")%s", dex_get_type_text(member.dex, proto.return_type));
    return text;
}

static size_t get_class_index(const struct hierarchy *hierarchy, const struct class_entry *entry)
{
    return (size_t)(entry - classes_get_entry(hierarchy->classes, 0));
}

static uint64_t hash_declaration(const struct hierarchy *hierarchy, const struct class_entry *entry,
                                 uint64_t member_signature)
{
    return hash_add_number(member_signature, get_class_index(hierarchy, entry));
}

struct search {
    const struct hierarchy *hierarchy;
    enum side side;
    size_t queue_size;
    bool has_external_supertype;
    bool has_platform_superclass; /* other than java.lang.Object */
};

const struct class_entry *hierarchy_find_class(const struct hierarchy *hierarchy, enum side side,
                                               const char *descriptor)
{
    return (side == SIDE_BASE ? classes_find_in_base : classes_find)(hierarchy->classes,
                                                                     descriptor);
}

static void enqueue(struct search *search, const char *descriptor)
{
    const struct hierarchy *hierarchy = search->hierarchy;
    const struct class_entry *entry = hierarchy_find_class(hierarchy, search->side, descriptor);
    if (!entry) {
        search->has_external_supertype |= !MATCHES_ANY(text_equal, descriptor, memberless_types);
    } else if (!hierarchy->queued[get_class_index(hierarchy, entry)]) {
        hierarchy->queued[get_class_index(hierarchy, entry)] = true;
        hierarchy->queue[search->queue_size++] = entry;
    }
}

/* Enqueues the interfaces of the classes from index `first` on, transitively. */
static void enqueue_interfaces(struct search *search, size_t first)
{
    const char *descriptor;
    for (size_t i = first; i < search->queue_size; i++)
        for (uint32_t j = 1; (descriptor = class_get_supertype(search->hierarchy->queue[i], j));
             j++)
            enqueue(search, descriptor);
}

/* Fills the queue in resolution order. For a field, the interfaces of a class precede its
 * superclass; for a method, all interfaces follow all superclasses. */
static struct search list_supertypes(const struct hierarchy *hierarchy, enum side side,
                                     const struct class_entry *class, enum dex_section table)
{
    struct search search = {.hierarchy = hierarchy, .side = side};
    enqueue(&search, class->descriptor);
    for (size_t i = 0, next; i < search.queue_size; i = next) {
        if (table == DEX_FIELD_IDS)
            enqueue_interfaces(&search, i);
        next = search.queue_size;
        enqueue(&search, class_get_superclass(hierarchy->queue[i]));
    }
    search.has_platform_superclass = search.has_external_supertype;
    enqueue_interfaces(&search, 0);
    for (size_t i = 0; i < search.queue_size; i++)
        hierarchy->queued[get_class_index(hierarchy, hierarchy->queue[i])] = false;
    return search;
}

size_t hierarchy_list_supertypes(const struct hierarchy *hierarchy, enum side side,
                                 const struct class_entry *class)
{
    return list_supertypes(hierarchy, side, class, DEX_METHOD_IDS).queue_size;
}

bool hierarchy_is_subtype(const struct hierarchy *hierarchy, enum side side,
                          const struct class_entry *class, const struct class_entry *supertype)
{
    for (size_t i = hierarchy_list_supertypes(hierarchy, side, class); i-- > 0;)
        if (hierarchy->queue[i] == supertype)
            return true;
    return false;
}

static const struct declared_member *find_declared(const struct hierarchy *hierarchy,
                                                   const struct class_entry *class,
                                                   uint64_t member_signature)
{
    uint64_t hash = hash_declaration(hierarchy, class, member_signature);
    return array_find(&hierarchy->declared, &hash, compare_hashes);
}

struct resolution hierarchy_resolve(const struct hierarchy *hierarchy, enum side side,
                                    const struct class_entry *class, struct member member)
{
    uint64_t member_signature = hash_signature(member);
    const struct declared_member *declared = find_declared(hierarchy, class, member_signature);
    if (declared)
        return (struct resolution){.class = class, .flags = declared->flags};
    const char *name = dex_get_string_text(member.dex, get_member_id(member).name);
    if (*name == '<') /* constructors are not inherited */
        return (struct resolution){};

    bool is_method = member.table == DEX_METHOD_IDS;
    bool is_in_object = is_method && MATCHES_ANY(text_equal, name, object_methods);
    struct search search = list_supertypes(hierarchy, side, class, member.table);
    struct resolution found = {.may_be_in_platform = search.has_external_supertype || is_in_object};
    for (size_t i = 1; i < search.queue_size; i++) {
        const struct class_entry *supertype = hierarchy->queue[i];
        if (!(declared = find_declared(hierarchy, supertype, member_signature)))
            continue;
        if (!is_method || !(class_get_definition(supertype).access_flags & ACCESS_INTERFACE))
            return (struct resolution){.class = supertype, .flags = declared->flags};
        /* A default method takes precedence, and an interface's direct methods are not inherited.
         */
        if (!(declared->flags & ACCESS_DIRECT) && (!found.class || found.flags & ACCESS_ABSTRACT))
            found = (struct resolution){supertype, declared->flags,
                                        search.has_platform_superclass || is_in_object};
    }
    return found;
}

enum lookup hierarchy_find_member(const struct hierarchy *hierarchy, enum side side,
                                  struct member member)
{
    const struct class_entry *owner =
        hierarchy_find_class(hierarchy, side, member_get_owner(member));
    struct resolution found = owner ? hierarchy_resolve(hierarchy, side, owner, member)
                                    : (struct resolution){.may_be_in_platform = true};
    const char *name = dex_get_string_text(member.dex, get_member_id(member).name);
    if (found.class ||
        (member.table == DEX_METHOD_IDS && MATCHES_ANY(text_equal, name, object_methods)))
        return LOOKUP_FOUND;
    return found.may_be_in_platform ? LOOKUP_UNKNOWN : LOOKUP_MISSING;
}

/* Returns the limit on member declarations, since a valid file declares each id at most once.
 * Without it, classes that share one long class_data_item would take quadratic time and memory. */
static uint64_t count_member_ids(const struct classes *classes)
{
    uint64_t count = 0;
    for (const struct class_file *file = classes->files; file; file = file->next)
        count += (uint64_t)dex_get_count(&file->dex, DEX_FIELD_IDS) +
                 dex_get_count(&file->dex, DEX_METHOD_IDS);
    return count;
}

static bool add_declarations(struct hierarchy *hierarchy, const struct class_entry *entry,
                             uint64_t *remaining_count, struct error *error)
{
    const struct dex *dex = &entry->file->dex;
    struct dex_members members = class_get_members(entry);
    while (dex_next_member(&members)) {
        struct member member = {dex,
                                members.list >= DEX_DIRECT_METHODS ? DEX_METHOD_IDS : DEX_FIELD_IDS,
                                members.index};
        if (!(*remaining_count)-- || !text_equal(member_get_owner(member), entry->descriptor))
            cursor_fail(&members.cursor);
        struct declared_member declared = {
            hash_declaration(hierarchy, entry, hash_signature(member)), members.access_flags};
        array_push(&hierarchy->declared, declared);
    }
    return !members.cursor.failed || class_fail_malformed(entry, error);
}

static void add_external_references(struct hierarchy *hierarchy, const struct dex *dex)
{
    for (uint32_t i = 0; i < dex_get_count(dex, DEX_TYPE_IDS); i++)
        if (!classes_find(hierarchy->classes, dex_get_type_text(dex, i)))
            array_push(&hierarchy->external,
                       hash_add_text(DEX_TYPE_IDS, dex_get_type_text(dex, i)));
    for (enum dex_section table = DEX_FIELD_IDS; table <= DEX_METHOD_IDS; table++)
        for (struct member member = {dex, table, 0}; member.index < dex_get_count(dex, table);
             member.index++)
            if (hierarchy_find_member(hierarchy, SIDE_BASE, member) == LOOKUP_UNKNOWN)
                array_push(&hierarchy->external, hash_signature(member));
}

bool hierarchy_open(const struct classes *classes, struct hierarchy *hierarchy, struct error *error)
{
    size_t count = classes->entries.count;
    *hierarchy = (struct hierarchy){
        .classes = classes,
        .queue = calloc(count + 1, sizeof(const struct class_entry *)),
        .queued = calloc(count + 1, sizeof(bool)),
    };
    if (!hierarchy->queue || !hierarchy->queued)
        return FAIL_MEMORY(error);
    uint64_t remaining_count = count_member_ids(classes);
    for (size_t i = 0; i < count; i++)
        if (!add_declarations(hierarchy, classes_get_entry(classes, i), &remaining_count, error))
            return false;
    array_sort(&hierarchy->declared, compare_hashes);
    for (const struct class_file *file = classes->files; file; file = file->next)
        if (!file->is_fix)
            add_external_references(hierarchy, &file->dex);
    array_sort(&hierarchy->external, compare_hashes);
    return array_check(&hierarchy->declared, error) && array_check(&hierarchy->external, error);
}

void hierarchy_close(struct hierarchy *hierarchy)
{
    array_free(&hierarchy->declared);
    array_free(&hierarchy->external);
    free(hierarchy->queue);
    free(hierarchy->queued);
}

bool hierarchy_has_type(const struct hierarchy *hierarchy, const char *descriptor)
{
    descriptor += strspn(descriptor, "[");
    return *descriptor != 'L' || classes_find(hierarchy->classes, descriptor) ||
           has_external_hash(hierarchy, hash_add_text(DEX_TYPE_IDS, descriptor)) ||
           (MATCHES_ANY(text_starts_with, descriptor, platform_packages) &&
            !MATCHES_ANY(text_starts_with, descriptor, bundled_packages));
}

bool hierarchy_is_external_member(const struct hierarchy *hierarchy, struct member member)
{
    return has_external_hash(hierarchy, hash_signature(member));
}
