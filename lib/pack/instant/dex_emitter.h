/* The internals of dex_builder_write. Allocation failures are recorded in file->failed. */
#pragma once

#include "format/dex/writer.h"
#include "pack/instant/dex_builder.h"
#include "pack/instant/id_tables.h"

/* The indices of the last three 32-bit words of a class_def_item. */
enum class_def_word { CLASS_DEF_ANNOTATIONS = 5, CLASS_DEF_DATA, CLASS_DEF_VALUES };

struct dex_emitter {
    struct dex_builder *builder;
    struct id_tables ids;
    struct buffer *file;
    struct dex_layout layout;
    uint32_t *member_offsets; /* by member index: of its debug info, and later of its code */
};

/* Aligns the file for an item of `section`, counts the item, and returns its offset. The items of
 * a section must be written consecutively. */
static inline uint32_t emitter_begin_item(struct dex_emitter *emitter, enum dex_section section)
{
    struct buffer *file = emitter->file;
    while (file->size % dex_section_formats[section].alignment && !file->failed)
        buffer_u8(file, 0);
    if (!emitter->layout.sections[section].count++)
        dex_add_section(&emitter->layout, section, (struct dex_extent){(uint32_t)file->size, 1});
    return (uint32_t)file->size;
}

/* Overwrites the 32-bit word number `word` of item `index` in `table`. */
static inline void emitter_set_word(struct dex_emitter *emitter, enum dex_section table,
                                    size_t index, size_t word, uint32_t value)
{
    size_t offset =
        emitter->layout.sections[table].offset + index * dex_section_formats[table].item_size;
    if (!emitter->file->failed)
        store_u32(emitter->file->data + offset + 4 * word, value);
}

/* Writes all annotation sections, and sets the offsets in the class_def_items. */
[[nodiscard]] bool emitter_write_annotations(struct dex_emitter *emitter, struct error *error);

/* The method that the null check of `checks_receiver` calls. */
extern const struct symbol receiver_check_method;

/* Appends the method's line table as a debug_info_item, or nothing if it has no valid one. */
void emitter_copy_debug_info(const struct builder_member *method, struct buffer *file);

/* The functions below append a relocated copy of a source item to emitter->file. */

void emitter_copy_code(const struct dex_emitter *emitter, const struct builder_member *method,
                       uint32_t debug_info_offset);
void emitter_copy_static_values(const struct dex_emitter *emitter,
                                const struct source_item *values);
/* If the field has no initial value, appends the default value of its type. */
void emitter_copy_field_value(const struct dex_emitter *emitter,
                              const struct builder_member *field);
void emitter_copy_annotation(const struct dex_emitter *emitter,
                             const struct source_item *annotation);
