#include "base/zip_end.h"

#include "base/cursor.h"

enum {
    END_SIGNATURE = 0x06054B50,
    END_SIZE = 22,
    MAX_COMMENT_SIZE = 0xFFFF,
    LOCATOR64_SIGNATURE = 0x07064B50,
    LOCATOR64_SIZE = 20,
    END64_SIGNATURE = 0x06064B50,
    MIN_ENTRY_SIZE = 46,
};

static bool find_end_record(struct span zip, size_t *offset)
{
    for (size_t comment_size = 0;
         comment_size <= MAX_COMMENT_SIZE && END_SIZE + comment_size <= zip.size; comment_size++) {
        *offset = zip.size - END_SIZE - comment_size;
        const uint8_t *record = zip.data + *offset;
        if (load_u32(record) == END_SIGNATURE && load_u16(record + END_SIZE - 2) == comment_size)
            return true;
    }
    return false;
}

bool zip_end_find(struct span zip, struct zip_end *end, struct error *error)
{
    size_t end_offset;
    if (!find_end_record(zip, &end_offset))
        return FAIL(error, ERROR_MALFORMED, "not a zip archive, or one that is cut short");
    struct cursor record = cursor_at(zip, end_offset + 10);
    end->entry_count = cursor_u16(&record);
    uint64_t size = cursor_u32(&record);
    uint64_t offset = cursor_u32(&record);

    struct cursor locator = cursor_at(zip, (uint64_t)end_offset - LOCATOR64_SIZE);
    if (cursor_u32(&locator) == LOCATOR64_SIGNATURE) {
        cursor_skip(&locator, 4);
        record = cursor_at(zip, cursor_u64(&locator));
        if (cursor_u32(&record) != END64_SIGNATURE)
            cursor_fail(&record);
        cursor_skip(&record, 28);
        end->entry_count = cursor_u64(&record);
        size = cursor_u64(&record);
        offset = cursor_u64(&record);
    }

    struct cursor directory = cursor_at((struct span){zip.data, end_offset}, offset);
    end->directory = cursor_take(&directory, size);
    if (record.failed || directory.failed || end->entry_count > size / MIN_ENTRY_SIZE)
        return FAIL(error, ERROR_MALFORMED, "the zip's central directory is damaged");
    return true;
}
