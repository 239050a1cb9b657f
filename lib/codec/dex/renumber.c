#include "codec/dex/renumber.h"

#include "format/dex/walk_inline.h"

static bool is_identity(struct index_map indices)
{
    uint32_t index = 0;
    while (index < indices.count && indices.items[index] == index)
        index++;
    return index == indices.count;
}

static void init_renumberer(struct renumberer *renumberer, const struct renumbering *renumbering,
                            const struct file_index *file)
{
    static const uint32_t no_item = NO_ITEM;
    const struct index_map empty_map = {&no_item, 0};
    renumberer->renumbering = renumbering;
    renumberer->file = file;
    renumberer->indices_unchanged = true;
    for (size_t table = 0; table < DEX_TABLE_COUNT; table++) {
        const struct section_index *items = &file->sections[table];
        struct index_map indices = {renumbering->map->sections[table].new_items + items->first,
                                    items->count};
        renumberer->tables[table] = indices.count ? indices : empty_map;
        if (table != DEX_CLASS_DEFS)
            renumberer->indices_unchanged = renumberer->indices_unchanged && is_identity(indices);
    }

    for (size_t i = 0; i < COUNT_OF(dex_opcodes); i++) {
        struct dex_opcode opcode = dex_opcodes[i];
        bool is_simple = i && opcode.format != DEX_FORMAT_31C && opcode.format != DEX_FORMAT_45CC &&
                         opcode.format != DEX_FORMAT_4RCC;
        renumberer->sizes[i] = is_simple ? (uint8_t)(2 * opcode.units) : 0;
        renumberer->operands[i] =
            opcode.table == DEX_NO_TABLE ? empty_map : renumberer->tables[opcode.table];
    }
}

bool renumber_init(struct renumbering *renumbering, const struct item_map *map)
{
    *renumbering = (struct renumbering){.map = map};
    for (size_t i = 0; i < map->old->file_count; i++)
        init_renumberer(&renumbering->files[i], renumbering, &map->old->files[i]);
    for (size_t section = DEX_TABLE_COUNT; section < ITEM_SECTIONS; section++) {
        renumbering->offsets[section] =
            arena_alloc_zeroed(map->arena, map->sections[section].count, sizeof(uint32_t));
        if (!renumbering->offsets[section])
            return false;
    }
    return true;
}

bool renumber_is_identity(const struct renumberer *renumberer, enum dex_section section)
{
    switch (section) {
    case DEX_STRING_DATA:
        return true;
    case DEX_DEBUG_INFO:
    case DEX_ENCODED_ARRAYS:
    case DEX_ANNOTATIONS:
        return renumberer->indices_unchanged;
    default:
        return false;
    }
}

static ALWAYS_INLINE uint32_t renumber_value(const struct renumberer *renumberer,
                                             enum dex_section target, uint32_t value)
{
    if (target < DEX_TABLE_COUNT) {
        struct index_map indices = renumberer->tables[target];
        return value < indices.count ? indices.items[value] : DEX_NO_INDEX;
    }
    uint32_t item = item_map_get_new_item(renumberer->renumbering->map, target,
                                          file_index_find_item(renumberer->file, target, value));
    return renumber_get_reference_value(renumberer->renumbering, target, item);
}

struct copier {
    const struct renumberer *renumberer;
    struct rewrite rewrite;
};

static ALWAYS_INLINE void copy_reference(void *context, const struct dex_reference *reference)
{
    struct copier *copier = context;
    rewrite_reference(&copier->rewrite, reference,
                      renumber_value(copier->renumberer, reference->target, reference->value));
}

/* Overwrites a fixed-width reference in bytes that are already copied. */
static ALWAYS_INLINE void patch_reference(void *context, const struct dex_reference *reference)
{
    const struct copier *copier = context;
    uint8_t *output = copier->rewrite.output - (copier->rewrite.copied - reference->at);
    uint32_t value = renumber_value(copier->renumberer, reference->target, reference->value);
    if (reference->form == DEX_FORM_U16)
        store_u16(output, (uint16_t)value);
    else
        store_u32(output, value);
}

static ALWAYS_INLINE struct copier start_copier(const struct renumberer *renumberer,
                                                struct cursor item, uint8_t *output)
{
    return (struct copier){renumberer, rewrite_start(renumberer->file->dex.bytes, item.at, output)};
}

/* Renumbers simple instructions from `input` into their copy at `output`, up to the first other
 * one, and returns their total size. Opcode branches mispredict, so it has none: it stores code
 * unit 1 of every instruction, usually unchanged. It may read and write 2 bytes past `size`. */
static size_t patch_simple_instructions(const struct renumberer *renumberer, const uint8_t *input,
                                        size_t size, uint8_t *output)
{
    size_t offset = 0;
    for (size_t step; offset < size && (step = renumberer->sizes[input[offset]]); offset += step) {
        struct index_map indices = renumberer->operands[input[offset]];
        uint32_t unit = load_u16(input + offset + 2);
        uint32_t is_index = -(uint32_t)(unit < indices.count);
        store_u16(output + offset + 2,
                  (uint16_t)((indices.items[unit & is_index] & is_index) | (unit & ~is_index)));
    }
    return offset;
}

static void patch_instructions(struct copier copier, struct cursor instructions)
{
    const struct rewrite *rewrite = &copier.rewrite;
    struct walk walk = {instructions, patch_reference, &copier};
    bool may_overrun = rewrite->input.size - instructions.size >= 2;
    while (cursor_left(&walk.cursor)) {
        if (may_overrun)
            cursor_skip(&walk.cursor, patch_simple_instructions(
                                          copier.renumberer, walk.cursor.data + walk.cursor.at,
                                          cursor_left(&walk.cursor),
                                          rewrite->output - (rewrite->copied - walk.cursor.at)));
        walk_instructions(&walk, dex_next_instruction(&walk.cursor));
    }
}

static uint8_t *renumber_code(const struct renumberer *renumberer, struct cursor item,
                              uint8_t *output)
{
    struct copier copier = start_copier(renumberer, item, output);
    struct walk walk = {item, copy_reference, &copier};
    struct dex_code code = dex_read_code(&walk.cursor);
    if (walk.cursor.failed)
        return nullptr;
    rewrite_copy_until(&copier.rewrite, walk.cursor.at);
    store_u32(output + DEX_CODE_DEBUG_INFO_OFFSET,
              renumber_value(renumberer, DEX_DEBUG_INFO, code.debug_info_offset));
    if (!renumberer->indices_unchanged) {
        item.at += DEX_CODE_HEADER_SIZE;
        item.size = item.at + code.instructions.size;
        patch_instructions(copier, item);
    }
    if (!code.tries.size)
        return copier.rewrite.output;
    walk_handlers(&walk);
    rewrite_copy_until(&copier.rewrite, walk.cursor.at);
    return walk.cursor.failed ? nullptr : copier.rewrite.output;
}

static ALWAYS_INLINE uint8_t *renumber_table(const struct renumberer *renumberer,
                                             enum dex_section table, struct cursor items,
                                             uint8_t *output)
{
    struct copier copier = start_copier(renumberer, items, output);
    struct walk walk = {items, patch_reference, &copier};
    rewrite_copy_until(&copier.rewrite, items.size);
    while (cursor_left(&walk.cursor))
        walk_item(&walk, table);
    return copier.rewrite.output;
}

static ALWAYS_INLINE uint8_t *renumber_data(const struct renumberer *renumberer,
                                            enum dex_section section, struct cursor item,
                                            uint8_t *output)
{
    struct copier copier = start_copier(renumberer, item, output);
    struct walk walk = {item, copy_reference, &copier};
    walk_item(&walk, section);
    rewrite_copy_until(&copier.rewrite, walk.cursor.at);
    return walk.cursor.failed ? nullptr : copier.rewrite.output;
}

uint8_t *renumber_item(const struct renumberer *renumberer, enum dex_section section,
                       struct cursor item, uint8_t *output)
{
    if (section < DEX_TABLE_COUNT)
        return renumber_table(renumberer, section, item, output);
    if (section == DEX_CODE)
        return renumber_code(renumberer, item, output);
    return renumber_data(renumberer, section, item, output);
}
