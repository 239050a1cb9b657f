#include "rebuild_harness.h"

#include <fcntl.h>
#include <libdeflate.h>

#include "base/file.h"
#include "base/text.h"
#include "format/bundle/bundle.h"
#include "format/bundle/manifest.h"
#include "rebuild/rebuild.h"

constexpr int MAX_ENTRIES = 32;
constexpr int MAX_FILES = 32;

struct span fuzz_read_archive(struct cursor *input)
{
    struct named_file files[MAX_ENTRIES];
    size_t count = 0;
    for (struct span name; count < MAX_ENTRIES && (name = fuzz_read_part(input)).size; count++) {
        struct buffer text = {};
        buffer_append(&text, name.data, min_size(name.size, UINT16_MAX));
        buffer_u8(&text, 0);
        files[count] =
            (struct named_file){(const char *)fuzz_take_buffer(&text).data, fuzz_read_part(input)};
    }
    return fuzz_build_zip(files, count);
}

static void require_matching_file(const Patchd__StagedFile *staged,
                                  const struct rebuild_input *input)
{
    size_t index = 0;
    while (!text_equal(input->patch->outputs[index]->path, staged->path))
        REQUIRE(++index < input->patch->n_outputs);
    struct error error;
    struct span written;
    REQUIRE(file_map_fd(input->files[index], &written, staged->path, &error));
    REQUIRE(staged->size == written.size &&
            staged->crc32 == libdeflate_crc32(0, written.data, written.size));
    file_unmap(&written);
}

static bool rebuild_into_files(struct rebuild_input input, struct error *error)
{
    int files[MAX_FILES];
    for (size_t i = 0; i < input.patch->n_outputs; i++)
        files[i] = open(fuzz_create_file(SPAN_OF("")), O_RDWR | O_CLOEXEC);
    input.files = files;
    Patchd__StagedPatch *staged = rebuild_outputs(&input, error);
    bool ok = staged;
    for (size_t i = 0; ok && i < staged->n_files; i++)
        require_matching_file(staged->files[i], &input);
    for (size_t i = 0; i < input.patch->n_outputs; i++)
        file_close(&files[i]);
    message_free(staged);
    return ok;
}

bool fuzz_rebuild_patch(Patchd__Patch patch, const struct apk *base, struct span payload,
                        struct error *error)
{
    struct buffer hashes = {};
    chunk_append_hashes(&hashes, payload);
    patch.chunk_hashes = span_to_field(fuzz_take_buffer(&hashes));
    patch.payload_size = payload.size;
    Patchd__Manifest manifest = PATCHD__MANIFEST__INIT;
    manifest.body_case = PATCHD__MANIFEST__BODY_PATCH;
    manifest.patch = &patch;
    struct rebuild_input input = {
        .patch = &patch,
        .payload = payload,
        .apks = base,
        .apk_count = 1,
        .abis = (const char *[]){"x86_64"},
        .abi_count = 1,
        .sdk = patch.min_sdk,
    };
    struct payload_sizes sizes;
    return manifest_check(&manifest, error) && rebuild_get_payload_sizes(&patch, &sizes, error) &&
           (patch.n_outputs > MAX_FILES || rebuild_into_files(input, error));
}
