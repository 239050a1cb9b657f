/* The head of a bundle or a signed command: fixed fields, then the manifest. A client needs no more
 * of the format to push one. */
#pragma once

#include "base/span.h"

#define BUNDLE_MAGIC "PATCHD\r\n"

enum {
    HEAD_VERSION_OFFSET = 8,
    HEAD_KEY_ID_OFFSET = 12,
    HEAD_SIGNATURE_OFFSET = 20,
    HEAD_MANIFEST_SIZE_OFFSET = 84,
    HEAD_FIXED_SIZE = 88,
    MAX_MANIFEST_SIZE = 255 << 10,
};

/* Returns the size of the head of a file that begins with `start`. Accepts invalid files, so that
 * the daemon rejects them and logs the rejection. */
static inline size_t head_get_size(struct span start, uint64_t file_size)
{
    size_t size = HEAD_FIXED_SIZE;
    if (start.size >= HEAD_FIXED_SIZE)
        size += min_size(load_u32(start.data + HEAD_MANIFEST_SIZE_OFFSET), MAX_MANIFEST_SIZE);
    return size < file_size ? size : (size_t)file_size;
}
