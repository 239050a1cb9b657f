/* Serializes a class to a canonical form: its bytes, with each index or offset replaced by the
 * item that it refers to. */
#include "pack/classes/compare.h"

#include "format/dex/item.h"
#include "format/dex/walk.h"
#include "pack/hash.h"

constexpr size_t MAX_OUTPUT_SIZE = 64 << 20;
constexpr size_t TRY_HANDLER_OFFSET = 6;

struct serializer {
    const struct dex *dex;
    struct buffer *output;
    bool *failed;
    /* The state of the current item. */
    enum dex_section section;
    size_t copied_offset;
    struct span tries;
};

/* Omits the handler_off field of each try_item, which depends on the numbering of types. */
static void copy_bytes_until(struct serializer *serializer, size_t end)
{
    for (; serializer->copied_offset < end; serializer->copied_offset++) {
        const uint8_t *byte = serializer->dex->bytes.data + serializer->copied_offset;
        size_t tries_offset = (uintptr_t)byte - (uintptr_t)serializer->tries.data;
        if (tries_offset >= serializer->tries.size ||
            tries_offset % DEX_TRY_SIZE < TRY_HANDLER_OFFSET)
            buffer_u8(serializer->output, *byte);
    }
}

static void append_reference(void *context, const struct dex_reference *reference);

/* The recursion depth is bounded, because references between sections form no cycle. */
static void append_item(struct serializer serializer, enum dex_section section, struct cursor item)
{
    serializer.section = section;
    serializer.copied_offset = item.at;
    struct cursor code = item;
    serializer.tries = section == DEX_CODE ? dex_read_code(&code).tries : (struct span){};
    *serializer.failed |= serializer.output->size > MAX_OUTPUT_SIZE || serializer.output->failed;
    if (!*serializer.failed && dex_walk(section, &item, append_reference, &serializer))
        copy_bytes_until(&serializer, item.at);
    else
        *serializer.failed = true;
}

static void append_reference(void *context, const struct dex_reference *reference)
{
    struct serializer *serializer = context;
    copy_bytes_until(serializer, reference->at);
    serializer->copied_offset += reference->size;

    enum dex_section target = reference->target;
    bool is_source_file = serializer->section == DEX_CLASS_DEFS && target == DEX_STRING_IDS;
    if (is_source_file || target == DEX_DEBUG_INFO || target == DEX_DIRECTORIES)
        return;
    bool is_index = target < DEX_TABLE_COUNT;
    bool exists = reference->value != (is_index ? DEX_NO_INDEX : 0);
    buffer_u8(serializer->output, exists ? (uint8_t)target : UINT8_MAX);
    if (exists)
        append_item(*serializer, target,
                    is_index ? dex_get_table_item(serializer->dex, target, reference->value)
                             : cursor_at(serializer->dex->bytes, reference->value));
}

static bool serialize_item(const struct class_entry *entry, enum dex_section section,
                           struct cursor item, struct buffer *output, struct error *error)
{
    bool failed = false;
    append_item((struct serializer){.dex = &entry->file->dex, .output = output, .failed = &failed},
                section, item);
    return buffer_check(output, error) && (!failed || class_fail_malformed(entry, error));
}

static bool serialize_class(const struct class_entry *entry, struct buffer *output,
                            struct error *error)
{
    return serialize_item(entry, DEX_CLASS_DEFS,
                          dex_get_table_item(&entry->file->dex, DEX_CLASS_DEFS, entry->index),
                          output, error);
}

bool class_hash_item(const struct class_entry *class, enum dex_section section, uint32_t offset,
                     uint64_t *hash, struct error *error)
{
    CLEANUP(buffer_free) struct buffer output = {};
    bool ok = !offset || serialize_item(class, section, cursor_at(class->file->dex.bytes, offset),
                                        &output, error);
    *hash = hash_add_bytes(0, output.data, output.size);
    return ok;
}

bool class_compare(const struct class_entry *a, const struct class_entry *b, bool *same,
                   struct error *error)
{
    CLEANUP(buffer_free) struct buffer first = {}, second = {};
    bool ok = serialize_class(a, &first, error) && serialize_class(b, &second, error);
    *same = span_equal(buffer_span(&first), buffer_span(&second));
    return ok;
}
