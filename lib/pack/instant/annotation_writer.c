/* Writes the annotation sections of a dex_builder's file. */
#include "base/text.h"
#include "pack/instant/dex_emitter.h"

/* Sorted annotations form nested groups: by class, by annotated item, and by parameter. */
enum group_level { GROUP_CLASS, GROUP_TARGET, GROUP_SET, GROUP_ITEM };

static int compare_groups(const struct builder_annotation *a, const struct builder_annotation *b,
                          enum group_level level)
{
    int order = strcmp(a->target.owner, b->target.owner);
    if (!order && level >= GROUP_TARGET)
        order = a->kind != b->kind ? COMPARE_NUMBERS(a->kind, b->kind)
                                   : symbol_compare(&a->target, &b->target);
    if (!order && level >= GROUP_SET)
        order = COMPARE_NUMBERS(a->parameter_index, b->parameter_index);
    return order || level < GROUP_ITEM ? order : strcmp(a->type, b->type);
}

static int compare_annotations(const void *a, const void *b)
{
    return compare_groups(a, b, GROUP_ITEM);
}

static size_t find_group_end(const struct dex_emitter *emitter, size_t start,
                             enum group_level level)
{
    const struct builder_annotation *annotations = emitter->builder->annotations.items;
    size_t end = start + 1;
    while (end < emitter->builder->annotations.count &&
           !compare_groups(&annotations[start], &annotations[end], level))
        end++;
    return end;
}

/* `offsets` is indexed by annotation, and starts as the offsets of the annotation_items. Each of
 * the next two functions writes one item per group, and stores that item's offset at the index of
 * the group's first annotation. */

static void write_annotation_sets(struct dex_emitter *emitter, uint32_t *offsets)
{
    for (size_t start = 0, end; start < emitter->builder->annotations.count; start = end) {
        end = find_group_end(emitter, start, GROUP_SET);
        uint32_t offset = emitter_begin_item(emitter, DEX_ANNOTATION_SETS);
        buffer_u32(emitter->file, (uint32_t)(end - start));
        buffer_append(emitter->file, &offsets[start], (end - start) * sizeof *offsets);
        offsets[start] = offset;
    }
}

static void write_parameter_lists(struct dex_emitter *emitter, uint32_t *offsets)
{
    const struct builder_annotation *annotations = emitter->builder->annotations.items;
    for (size_t start = 0, end; start < emitter->builder->annotations.count; start = end) {
        end = find_group_end(emitter, start, GROUP_TARGET);
        if (annotations[start].kind != ANNOTATED_PARAMETER)
            continue;
        uint32_t offset = emitter_begin_item(emitter, DEX_ANNOTATION_SET_LISTS);
        buffer_u32(emitter->file, annotations[start].parameter_count);
        size_t next = start;
        for (uint32_t i = 0; i < annotations[start].parameter_count; i++) {
            bool is_annotated = next < end && annotations[next].parameter_index == i;
            buffer_u32(emitter->file, is_annotated ? offsets[next] : 0);
            if (is_annotated)
                next = find_group_end(emitter, next, GROUP_SET);
        }
        offsets[start] = offset;
    }
}

static void write_directories(struct dex_emitter *emitter, uint32_t *offsets)
{
    const struct builder_annotation *annotations = emitter->builder->annotations.items;
    for (size_t start = 0, end; start < emitter->builder->annotations.count; start = end) {
        end = find_group_end(emitter, start, GROUP_CLASS);
        uint32_t header[ANNOTATED_KIND_COUNT] = {}; /* the class's set, then three counts */
        for (size_t i = start; i < end; i = find_group_end(emitter, i, GROUP_TARGET))
            header[annotations[i].kind] += annotations[i].kind == ANNOTATED_CLASS ? offsets[i] : 1;
        uint32_t offset = emitter_begin_item(emitter, DEX_DIRECTORIES);
        buffer_append(emitter->file, header, sizeof header);
        for (size_t i = start; i < end; i = find_group_end(emitter, i, GROUP_TARGET)) {
            if (annotations[i].kind == ANNOTATED_CLASS)
                continue;
            buffer_u32(emitter->file, id_tables_get_index(&emitter->ids, annotations[i].target));
            buffer_u32(emitter->file, offsets[i]);
        }
        for (size_t i = 0; i < emitter->builder->classes.count; i++)
            if (text_equal(emitter->builder->classes.items[i].type,
                           annotations[start].target.owner))
                emitter_set_word(emitter, DEX_CLASS_DEFS, i, CLASS_DEF_ANNOTATIONS, offset);
    }
}

bool emitter_write_annotations(struct dex_emitter *emitter, struct error *error)
{
    array_sort(&emitter->builder->annotations, compare_annotations);
    uint32_t *offsets = calloc(emitter->builder->annotations.count + 1, sizeof *offsets);
    if (!offsets)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < emitter->builder->annotations.count; i++) {
        offsets[i] = emitter_begin_item(emitter, DEX_ANNOTATIONS);
        emitter_copy_annotation(emitter, &emitter->builder->annotations.items[i].item);
    }
    write_annotation_sets(emitter, offsets);
    write_parameter_lists(emitter, offsets);
    write_directories(emitter, offsets);
    free(offsets);
    return true;
}
