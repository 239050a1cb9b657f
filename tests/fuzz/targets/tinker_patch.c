/* Parts: the base's APK Signing Block, the base's entries, and a Tinker patch's entries. Parses the
 * meta files and the certificates. Every patch that is accepted must also rebuild. */
#include "base/zip_end.h"
#include "ipc/message.h"
#include "pack/tinker/wrap.h"
#include "rebuild_harness.h"

/* The distance of the central directory's offset field from the end of a zip without a comment. */
constexpr size_t DIRECTORY_OFFSET_FROM_END = 6;

static struct span insert_signing_block(struct span zip, struct span block)
{
    struct error error;
    struct zip_end end;
    REQUIRE(zip_end_find(zip, &end, &error));
    size_t directory_offset = (size_t)(end.directory.data - zip.data);
    struct buffer apk = {};
    buffer_append(&apk, zip.data, directory_offset);
    buffer_append(&apk, block.data, block.size);
    buffer_append(&apk, end.directory.data, zip.size - directory_offset);
    store_u32(apk.data + apk.size - DIRECTORY_OFFSET_FROM_END,
              (uint32_t)(directory_offset + block.size));
    return fuzz_take_buffer(&apk);
}

static bool ignore_failed_check(void *, enum tinker_check, const char *message, struct error *)
{
    require_printable(message);
    return true;
}

static void require_rebuilds(const struct apk *base, const struct tinker_wrap_result *result,
                             struct span payload)
{
    Patchd__BaseApk base_apk = PATCHD__BASE_APK__INIT;
    base_apk.identity = (ProtobufCBinaryData){APK_IDENTITY_SIZE, (uint8_t[APK_IDENTITY_SIZE]){}};
    Patchd__Patch patch = PATCHD__PATCH__INIT;
    patch.package = (char *)base->package;
    patch.number = 1;
    patch.apks = (Patchd__BaseApk *[]){&base_apk};
    patch.n_apks = 1;
    patch.loader = PATCHD__LOADER__LOADER_TINKER;
    patch.outputs = result->outputs;
    patch.n_outputs = result->output_count;
    patch.recipe = span_to_field(buffer_span(&result->recipe));
    struct error error;
    /* Only manifest validation rejects an output path that is nested inside another. */
    REQUIRE(fuzz_rebuild_patch(patch, base, payload, &error) || strstr(error.message, "twice"));
}

void fuzz_run_input(struct span input)
{
    struct cursor parts = cursor_at(input, 0);
    struct span block = fuzz_read_part(&parts);
    struct span base_bytes = insert_signing_block(fuzz_read_archive(&parts), block);
    struct span patch = fuzz_read_archive(&parts);
    struct error error;
    struct apk base;
    struct tinker_wrap_result result = {};
    if (apk_open(base_bytes, &base, &error) &&
        fuzz_check_result(
            tinker_wrap_patch(&base, patch, ignore_failed_check, nullptr, &result, &error), &error))
        require_rebuilds(&base, &result, patch);
    tinker_free_wrap_result(&result);
    apk_close(&base);
}
