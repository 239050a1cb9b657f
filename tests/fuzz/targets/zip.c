/* The input is an APK or any zip. A zip that opens must round-trip through the zip writer. */
#include "base/text.h"
#include "format/apk/distribution.h"
#include "harness.h"

static void require_same_entries(const struct zip *zip, struct span copied)
{
    struct error error;
    struct zip copy;
    REQUIRE(zip_open(copied, &copy, &error) && copy.count == zip->count);
    for (size_t i = 0; i < zip->count; i++) {
        const struct zip_entry *old = &zip->entries[i], *new = &copy.entries[i];
        struct span before, after;
        REQUIRE(text_equal(old->name, new->name) && old->crc32 == new->crc32 &&
                old->size == new->size && old->stored == new->stored);
        REQUIRE(zip_get_packed_bytes(zip, old, &before, &error) &&
                zip_get_packed_bytes(&copy, new, &after, &error));
        REQUIRE(span_equal(before, after));
    }
    zip_close(&copy);
}

static void extract_and_copy(const struct zip *zip)
{
    struct error error;
    struct buffer copy = {};
    struct zip_writer writer;
    zip_writer_init(&writer, zip_append_to_buffer, &copy);
    bool is_complete = true;
    for (size_t i = 0; i < zip->count; i++) {
        const struct zip_entry *entry = &zip->entries[i];
        REQUIRE(zip_find(zip, entry->name) == entry);
        struct buffer contents = {};
        if (fuzz_check_result(zip_extract(zip, entry, &contents, &error), &error))
            REQUIRE(contents.size == entry->size);
        buffer_free(&contents);
        is_complete =
            is_complete && fuzz_check_result(zip_writer_copy(&writer, zip, entry, &error), &error);
    }
    REQUIRE(zip_writer_finish(&writer, &error));
    zip_writer_free(&writer);
    struct span copied = fuzz_take_buffer(&copy);
    if (is_complete)
        require_same_entries(zip, copied);
}

void fuzz_run_input(struct span input)
{
    struct error error;
    struct zip zip;
    if (fuzz_check_result(zip_open(input, &zip, &error), &error))
        extract_and_copy(&zip);
    zip_close(&zip);

    struct apk apk;
    if (fuzz_check_result(apk_open(input, &apk, &error), &error)) {
        uint8_t identity[APK_IDENTITY_SIZE];
        apk_compute_identity(&apk, identity);
        apk_compute_build_identity(&apk, identity);
    }
    apk_close(&apk);
}
