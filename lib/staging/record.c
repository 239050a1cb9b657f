#include "staging/record.h"

#include <zlib.h>

#include "base/cursor.h"
#include "base/names.h"
#include "base/zip_end.h"
#include "staging/tree.h"

#define STATE_MAGIC "PDST"

enum {
    STATE_VERSION = 1,
    STATE_CRC_OFFSET = 8,
    STATE_BODY_OFFSET = 12,
    MAX_STATE_SIZE = 192 << 10
};

/* Android 8 has no crc32_z. */
static uint32_t compute_crc(struct span bytes)
{
    return (uint32_t)crc32(0, bytes.data, (uInt)bytes.size);
}

static void *parse_state(struct span file, const char *name, const ProtobufCMessageDescriptor *type,
                         struct error *error)
{
    struct cursor cursor = cursor_at(file, SPAN_OF(STATE_MAGIC).size);
    uint32_t version = cursor_u32(&cursor);
    uint32_t crc = cursor_u32(&cursor);
    struct span body = cursor_take(&cursor, cursor_left(&cursor));
    if (cursor.failed || !span_starts_with(file, SPAN_OF(STATE_MAGIC)) ||
        version != STATE_VERSION || crc != compute_crc(body)) {
        error_set(error, ERROR_MALFORMED, "%s is damaged or from a newer release", name);
        return NULL;
    }
    return message_parse(type, body, error);
}

void *state_read(int directory, const char *name, const ProtobufCMessageDescriptor *type,
                 struct error *error)
{
    uint64_t size;
    AUTO_CLOSE int fd = tree_open_file(directory, name, &size, error);
    CLEANUP(buffer_free) struct buffer file = {0};
    if (fd < 0 || !file_read_rest(fd, MAX_STATE_SIZE, &file, name, error))
        return NULL;
    return parse_state(buffer_span(&file), name, type, error);
}

bool state_write(int directory, const char *name, const void *message, enum durability durability,
                 struct error *error)
{
    CLEANUP(buffer_free) struct buffer file = {0};
    buffer_append(&file, STATE_MAGIC, SPAN_OF(STATE_MAGIC).size);
    buffer_u32(&file, STATE_VERSION);
    buffer_u32(&file, 0);
    message_append(&file, message);
    if (!buffer_check(&file, error))
        return false;
    if (file.size > MAX_STATE_SIZE)
        return FAIL(error, ERROR_LIMIT, "%s would be larger than %d bytes", name, MAX_STATE_SIZE);
    struct span body = {file.data + STATE_BODY_OFFSET, file.size - STATE_BODY_OFFSET};
    store_u32(file.data + STATE_CRC_OFFSET, compute_crc(body));
    return file_replace(directory, name, buffer_span(&file), 0400, durability, error);
}

bool record_is_valid(const Patchd__Record *record)
{
    if (record->n_patches > MAX_RECORD_PATCHES)
        return false;
    for (size_t i = 0; i < record->n_patches; i++) {
        const Patchd__StagedPatch *patch = record->patches[i];
        if (!patch->number || !name_is_patch_directory(patch->directory))
            return false;
        for (size_t j = 0; j < patch->n_files; j++)
            if (!name_is_staged_path(patch->files[j]->path))
                return false;
    }
    return true;
}

Patchd__Record *record_read(int directory)
{
    struct error unused;
    Patchd__Record *record =
        state_read(directory, RECORD_FILE, &patchd__record__descriptor, &unused);
    if (!record || record_is_valid(record))
        return record;
    message_free(record);
    return NULL;
}

Patchd__StagedPatch *record_find_patch(const Patchd__Record *record, uint64_t number)
{
    for (size_t i = 0; record && i < record->n_patches; i++)
        if (record->patches[i]->number == number)
            return record->patches[i];
    return NULL;
}

bool stamp_compute(struct span apk, Patchd__Stamp *stamp, struct error *error)
{
    struct zip_end end;
    if (!zip_end_find(apk, &end, error))
        return false;
    patchd__stamp__init(stamp);
    stamp->size = apk.size;
    stamp->directory_crc = compute_crc(end.directory);
    return true;
}

static bool has_stamp(Patchd__Stamp *const *stamps, size_t count, const Patchd__Stamp *expected)
{
    for (size_t i = 0; i < count; i++)
        if (stamps[i]->size == expected->size &&
            stamps[i]->directory_crc == expected->directory_crc)
            return true;
    return false;
}

bool record_matches_apks(const Patchd__Record *record, Patchd__Stamp *const *apks, size_t count)
{
    if (!record || record->n_apks != count)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!has_stamp(record->apks, count, apks[i]) || !has_stamp(apks, count, record->apks[i]))
            return false;
    return true;
}

void record_builder_init(struct record_builder *builder, Patchd__Stamp **apks, size_t count)
{
    patchd__record__init(&builder->record);
    builder->record.apks = apks;
    builder->record.n_apks = count;
    builder->record.patches = builder->pointers;
}

void record_builder_add_patch(struct record_builder *builder, const Patchd__StagedPatch *patch,
                              uint32_t unblock_generation)
{
    size_t index = builder->record.n_patches;
    if (index == MAX_RECORD_PATCHES)
        return;
    builder->patches[index] = *patch;
    builder->patches[index].unblock_generation = unblock_generation;
    builder->pointers[index] = &builder->patches[index];
    builder->record.n_patches++;
}
