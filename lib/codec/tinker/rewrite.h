/* Writes items of the old dex into the new one exactly as Tinker does: with their references
 * relocated, and every number in its shortest encoding. Tinker's quirks are reproduced, because its
 * builder omits an item from the diff only if this rewrite yields the new item. */
#pragma once

#include "base/array.h"
#include "codec/tinker/output.h"
#include "codec/tinker/relocations.h"
#include "format/dex/walk.h"

/* Describes a simple instruction: of fixed size, with at most a 16-bit index in code unit 1. */
struct simple_opcode {
    const uint32_t *new_values; /* by old index; [0] is readable even if `count` is 0 */
    uint32_t count;             /* 0 if the instruction has no index */
    uint8_t size;               /* in bytes; 0 if the instruction is not simple */
    uint8_t unused_bits;        /* enum unused_bits: the bits to clear */
};

/* Memory that is reused between code items. */
struct code_scratch {
    ARRAY_OF(uint32_t) addresses;
    ARRAY_OF(uint16_t) handler_offsets;
};

/* The state for one section. Malformed input sets in.failed, a full section out.failed, and a
 * failed allocation `failed` in an array of `scratch`. */
struct rewrite {
    struct cursor in;
    struct section_output out;
    uint32_t old_number, new_number;       /* of the next items */
    struct relocations *own_relocations;   /* filled in for this section */
    const struct relocations *relocations; /* by section */
    struct section_output *string_ids;     /* receives the offset of each string data item */
    const struct simple_opcode *opcodes;
    struct code_scratch *scratch;
    bool copies_verbatim; /* items are copied without rewriting */
};

/* Aligns `in` to the next old item, records its offset, and returns its number. */
static ALWAYS_INLINE uint32_t rewrite_start_old(struct rewrite *rewrite, enum dex_section section)
{
    dex_align(section, &rewrite->in);
    if (rewrite->own_relocations->old_offsets)
        rewrite->own_relocations->old_offsets[rewrite->old_number] = (uint32_t)rewrite->in.at;
    return rewrite->old_number++;
}

/* Aligns `out` for the next new item, and returns the index or offset that refers to it. */
static ALWAYS_INLINE uint32_t rewrite_start_new(struct rewrite *rewrite, enum dex_section section)
{
    output_align(&rewrite->out, dex_section_formats[section].alignment);
    if (section == DEX_STRING_DATA)
        output_write_u32(rewrite->string_ids, (uint32_t)rewrite->out.offset);
    rewrite->new_number++;
    return rewrite->own_relocations->old_offsets ? (uint32_t)rewrite->out.offset
                                                 : rewrite->new_number - 1;
}

/* Rewrites the next `count` old items. It leaves a code item's debug_info_off unchanged, so that
 * code and debug info can be written in parallel. */
void rewrite_items(struct rewrite *rewrite, enum dex_section section, uint32_t count);
/* Relocates debug_info_off in every retained code item, once both sections are written. */
void rewrite_debug_offsets(const struct relocations *relocations, uint8_t *file);

/* Fills `opcodes`. The relocations of all tables must be complete. */
void rewrite_prepare_opcodes(const struct relocations *relocations,
                             struct simple_opcode opcodes[256]);
/* Rewrites one method's instructions, for rewrite_items. */
void rewrite_instructions(struct rewrite *rewrite, struct span instructions);

/* Applies the diff's `chunk` for one section: drops the old items that it deletes or replaces,
 * rewrites the others, and inserts the items that it contains. Writes to rewrite->out and fills
 * rewrite->own_relocations. On return rewrite->new_number is the item count. */
[[nodiscard]] bool merge_section(struct rewrite *rewrite, const struct dex *old,
                                 enum dex_section section, struct cursor chunk,
                                 struct error *error);
/* Advances `chunks` past one section's chunk. */
void merge_skip_chunk(struct cursor *chunks, enum dex_section section);

/* Sorts the class defs as Tinker 1.9.15.2 does: breadth first from the classes that have no
 * supertype in the file, taken by type index. `file` is the memory that `dex` was opened on. */
[[nodiscard]] bool sort_class_defs(const struct dex *dex, uint8_t *file, struct error *error);
