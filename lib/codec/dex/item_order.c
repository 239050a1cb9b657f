#include "codec/dex/item_order.h"

#include "format/dex/walk_inline.h"

/* The sort key of an item that refers to a deleted item. */
constexpr uint64_t DELETED_KEY = UINT64_MAX;

constexpr uint32_t COMPARED_PREFIX = 256;

struct sort_entry {
    uint64_t key;
    uint32_t item;
};

static uint32_t get_new_index(const struct item_map *map, const struct file_index *file,
                              enum dex_section table, uint32_t index)
{
    return item_map_get_new_item(map, table, file_index_find_item(file, table, index));
}

static uint64_t append_key_field(uint64_t key, unsigned bits, uint32_t field)
{
    return key == DELETED_KEY || field == NO_ITEM ? DELETED_KEY : key << bits | field;
}

static uint64_t get_proto_key(const struct item_map *map, const struct file_index *file,
                              uint32_t index)
{
    constexpr uint32_t KEY_PARAMETERS = 3;
    struct dex_proto proto = dex_get_proto(&file->dex, index);
    uint64_t key =
        append_key_field(0, 16, get_new_index(map, file, DEX_TYPE_IDS, proto.return_type));
    for (uint32_t i = 0; i < KEY_PARAMETERS; i++) {
        if (i < proto.parameters.count)
            key = append_key_field(key, 16,
                                   get_new_index(map, file, DEX_TYPE_IDS,
                                                 dex_get_type_list_entry(proto.parameters, i)));
        else
            key = append_key_field(key, 16, 0);
    }
    return key;
}

static uint64_t get_member_key(const struct item_map *map, const struct file_index *file,
                               struct dex_member_id id, enum dex_section type_table)
{
    uint64_t key = append_key_field(0, 16, get_new_index(map, file, DEX_TYPE_IDS, id.owner));
    key = append_key_field(key, 32, get_new_index(map, file, DEX_STRING_IDS, id.name));
    return append_key_field(key, 16, get_new_index(map, file, type_table, id.type));
}

/* D8 sorts classes by their depth in the hierarchy and then by type, so each ascending run of types
 * in the old order is one depth. */
static uint64_t get_class_key(const struct item_map *map, const struct file_index *file,
                              uint32_t index, uint32_t *depth)
{
    uint32_t type = dex_get_class(&file->dex, index).type;
    *depth = index ? *depth + (type < dex_get_class(&file->dex, index - 1).type) : 0;
    return append_key_field(*depth, 32, get_new_index(map, file, DEX_TYPE_IDS, type));
}

static void compute_keys(const struct item_map *map, const struct file_index *file,
                         enum dex_section table, struct sort_entry *entries)
{
    const struct dex *dex = &file->dex;
    uint32_t depth = 0;
    for (uint32_t index = 0; index < dex_get_count(dex, table); index++) {
        uint64_t *key = &entries[file->sections[table].first + index].key;
        if (table == DEX_TYPE_IDS) {
            struct cursor item = dex_get_table_item(dex, table, index);
            *key = append_key_field(0, 32,
                                    get_new_index(map, file, DEX_STRING_IDS, cursor_u32(&item)));
        } else if (table == DEX_PROTO_IDS) {
            *key = get_proto_key(map, file, index);
        } else if (table == DEX_FIELD_IDS) {
            *key = get_member_key(map, file, dex_get_field(dex, index), DEX_TYPE_IDS);
        } else if (table == DEX_METHOD_IDS) {
            *key = get_member_key(map, file, dex_get_method(dex, index), DEX_PROTO_IDS);
        } else if (table == DEX_CLASS_DEFS) {
            *key = get_class_key(map, file, index, &depth);
        }
    }
}

static int compare_entries(const void *left, const void *right)
{
    const struct sort_entry *a = left;
    const struct sort_entry *b = right;
    return a->key != b->key ? COMPARE_NUMBERS(a->key, b->key) : COMPARE_NUMBERS(a->item, b->item);
}

static bool is_sorted(const struct sort_entry *entries, uint32_t count)
{
    for (uint32_t i = 1; i < count; i++)
        if (entries[i].key < entries[i - 1].key)
            return false;
    return true;
}

/* Returns a string that is readable up to its NUL or for COMPARED_PREFIX bytes; "" if malformed. */
static const char *get_string_prefix(const struct dex *dex, uint32_t index)
{
    struct cursor cursor = dex_get_table_item(dex, DEX_STRING_IDS, index);
    cursor_seek(&cursor, cursor_u32(&cursor));
    cursor_uleb(&cursor);
    struct span text = cursor_take(&cursor, min_size(cursor_left(&cursor), COMPARED_PREFIX));
    bool is_terminated =
        text.size == COMPARED_PREFIX || (text.size && memchr(text.data, 0, text.size));
    return is_terminated ? (const char *)text.data : "";
}

/* Merges the files' sorted string tables. Strings with equal prefixes get equal keys. */
static void merge_strings(const struct item_index *old, struct sort_entry *entries)
{
    uint32_t next[DEX_DELTA_MAX_BASES] = {};
    const char *last = "";
    uint64_t key = 0;
    for (uint32_t merged_count = 0; merged_count < old->counts[DEX_STRING_IDS]; merged_count++) {
        size_t min_file = SIZE_MAX;
        const char *min_string = "";
        for (size_t i = 0; i < old->file_count; i++) {
            const struct dex *dex = &old->files[i].dex;
            if (next[i] == dex_get_count(dex, DEX_STRING_IDS))
                continue;
            const char *head = get_string_prefix(dex, next[i]);
            if (min_file == SIZE_MAX || strncmp(head, min_string, COMPARED_PREFIX) < 0) {
                min_file = i;
                min_string = head;
            }
        }
        if (min_file == SIZE_MAX)
            break;
        key += strncmp(min_string, last, COMPARED_PREFIX) != 0;
        last = min_string;
        entries[merged_count] = (struct sort_entry){
            key, old->files[min_file].sections[DEX_STRING_IDS].first + next[min_file]++};
    }
}

static bool sort_table(const struct item_map *map, enum dex_section table, struct arena *arena,
                       struct item_order *item_order)
{
    const struct item_index *old = map->old;
    uint32_t count = old->counts[table];
    struct sort_entry *entries = arena_alloc_zeroed(arena, count, sizeof *entries);
    item_order->originals = arena_alloc_items(arena, count);
    if (!entries || !item_order->originals)
        return false;
    if (table == DEX_STRING_IDS) {
        merge_strings(old, entries);
    } else {
        for (uint32_t item = 0; item < count; item++)
            entries[item] = (struct sort_entry){DELETED_KEY, item};
        for (size_t i = 0; i < old->file_count; i++)
            compute_keys(map, &old->files[i], table, entries);
        if (!is_sorted(entries, count))
            qsort(entries, count, sizeof *entries, compare_entries);
    }

    uint32_t first_secondary = old->files[0].sections[table].count;
    uint32_t front = 0;
    uint32_t back = count;
    for (uint32_t i = 0; i < count; i++) {
        struct sort_entry entry = entries[i];
        if (i && entry.item >= first_secondary && entry.key != DELETED_KEY &&
            entry.key == entries[i - 1].key) {
            item_order->originals[entry.item] = item_order->items[front - 1];
            item_order->items[--back] = entry.item;
        } else {
            item_order->items[front++] = entry.item;
        }
    }
    return true;
}

/* Groups data items by the first item (ORDER_SORTED) or reference (ORDER_BY_USE) that uses them. */
struct first_use {
    const struct file_index *file;
    enum dex_section section;
    enum order order;
    uint32_t *group_starts; /* by item: the position of its group in the order, or NO_ITEM */
    uint32_t group, count;
};

static ALWAYS_INLINE void record_use(void *context, const struct dex_reference *reference)
{
    struct first_use *use = context;
    if (reference->target != use->section)
        return;
    uint32_t item = file_index_find_item(use->file, use->section, reference->value);
    if (item == NO_ITEM || use->group_starts[item] != NO_ITEM)
        return;
    use->group_starts[item] = use->order == ORDER_BY_USE ? use->count : use->group;
    use->count++;
}

static ALWAYS_INLINE void record_item_uses(struct first_use *use, enum dex_section referrers,
                                           struct cursor referrer)
{
    use->group = use->count;
    if (referrers != DEX_CODE) {
        walk_item(&(struct walk){referrer, record_use, use}, referrers);
        return;
    }
    /* Skips the instructions, which are slow to parse and hold no offsets. */
    record_use(use, &(struct dex_reference){.target = DEX_DEBUG_INFO,
                                            .value = dex_read_code(&referrer).debug_info_offset});
}

static void record_section_uses(const struct item_map *map, enum dex_section referrers,
                                struct first_use *use)
{
    FOR_EACH (run, &map->sections[referrers].runs) {
        if (run->source == NO_ITEM)
            continue;
        use->file = item_index_find_file(map->old, referrers, run->source);
        for (uint32_t item = run->source; item < run->source + run->count; item++)
            record_item_uses(use, referrers, file_index_get_item(use->file, referrers, item));
    }
}

static bool sort_data(const struct item_map *map, enum dex_section section, enum order order,
                      uint32_t *items, struct arena *arena)
{
    /* Pairs of a referring section and its target. */
    static const uint8_t uses[][2] = {
        {DEX_STRING_IDS, DEX_STRING_DATA},
        {DEX_CLASS_DEFS, DEX_TYPE_LISTS},
        {DEX_PROTO_IDS, DEX_TYPE_LISTS},
        {DEX_CLASS_DEFS, DEX_CLASS_DATA},
        {DEX_CLASS_DATA, DEX_CODE},
        {DEX_CODE, DEX_DEBUG_INFO},
        {DEX_CALL_SITE_IDS, DEX_ENCODED_ARRAYS},
        {DEX_CLASS_DEFS, DEX_ENCODED_ARRAYS},
        {DEX_CLASS_DEFS, DEX_DIRECTORIES},
        {DEX_DIRECTORIES, DEX_ANNOTATION_SET_LISTS},
        {DEX_DIRECTORIES, DEX_ANNOTATION_SETS},
        {DEX_ANNOTATION_SET_LISTS, DEX_ANNOTATION_SETS},
        {DEX_ANNOTATION_SETS, DEX_ANNOTATIONS},
    };
    uint32_t count = map->old->counts[section];
    struct first_use use = {
        .section = section, .order = order, .group_starts = arena_alloc_items(arena, count)};
    uint32_t *group_sizes = arena_alloc_zeroed(arena, count, sizeof *group_sizes);
    if (!use.group_starts || !group_sizes)
        return false;
    for (size_t i = 0; i < COUNT_OF(uses); i++)
        if (uses[i][1] == section)
            record_section_uses(map, uses[i][0], &use);

    for (uint32_t item = 0; item < count; item++) {
        uint32_t group = use.group_starts[item] == NO_ITEM ? use.count : use.group_starts[item];
        items[group + group_sizes[group]++] = item;
    }
    return true;
}

bool item_order_predict(const struct item_map *map, enum dex_section section, enum order order,
                        struct arena *arena, struct item_order *item_order)
{
    *item_order = (struct item_order){
        .items = arena_alloc_zeroed(arena, map->old->counts[section], sizeof *item_order->items)};
    if (!item_order->items)
        return false;
    return section < DEX_TABLE_COUNT ? sort_table(map, section, arena, item_order)
                                     : sort_data(map, section, order, item_order->items, arena);
}

void item_order_map_duplicates(struct item_map *map, enum dex_section section,
                               struct item_order item_order)
{
    uint32_t *new_items = map->sections[section].new_items;
    for (uint32_t item = 0; item_order.originals && item < map->old->counts[section]; item++)
        if (new_items[item] == NO_ITEM && item_order.originals[item] != NO_ITEM)
            new_items[item] = new_items[item_order.originals[item]];
}
