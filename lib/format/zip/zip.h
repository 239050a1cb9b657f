/* Reads an untrusted zip in memory by Android's rules: the central directory is authoritative,
 * names are unique UTF-8 without NUL, and each local header repeats its entry's name. A name may be
 * any text, including "../x", so validate it before using it as a path. */
#pragma once

#include "base/buffer.h"

/* Limit on the size of an extracted entry. Larger entries can still be copied. */
constexpr int MAX_ENTRY_SIZE = 1 << 30;

struct zip_entry {
    const char *name;
    uint32_t crc32;
    uint16_t method;            /* as the central directory declares it */
    bool stored;                /* otherwise deflated, whatever `method` is */
    uint64_t size, packed_size; /* their ratio is within deflate's maximum */
    uint64_t header_offset;
};

struct zip {
    struct span bytes;         /* owned by the caller */
    struct zip_entry *entries; /* sorted by name (strcmp), without directory entries */
    size_t count;
};

[[nodiscard]] bool zip_open(struct span bytes, struct zip *zip, struct error *error);
/* Accepts a zeroed `zip`, which is what a failed zip_open leaves. */
void zip_close(struct zip *zip);
/* Returns the entry called `name`, or nullptr. */
const struct zip_entry *zip_find(const struct zip *zip, const char *name);

/* The functions below are thread-safe. */

/* Sets `packed` to the entry's bytes in the archive, without inflating them or checking the CRC. */
[[nodiscard]] bool zip_get_packed_bytes(const struct zip *zip, const struct zip_entry *entry,
                                        struct span *packed, struct error *error);
/* Writes entry->size bytes to `output` and checks their CRC. zip_extract appends instead. */
[[nodiscard]] bool zip_extract_to(const struct zip *zip, const struct zip_entry *entry,
                                  uint8_t *output, struct error *error);
[[nodiscard]] bool zip_extract(const struct zip *zip, const struct zip_entry *entry,
                               struct buffer *output, struct error *error);
