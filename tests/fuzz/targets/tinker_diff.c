/* The input has three parts: a letter that selects the kind of diff, an old file, and the diff. For
 * `s`, the diff is a bsdiff header, and three more parts hold its streams, which are compressed
 * here. */
#include <libdeflate.h>

#include "codec/tinker/bsdiff.h"
#include "codec/tinker/dxdiff.h"
#include "harness.h"

/* A signed diff may declare any size up to the format's limit. Larger ones only slow the fuzzer. */
constexpr uint32_t MAX_NEW_SIZE = 1 << 20;

static void apply_dxdiff(struct span old, struct span bytes, struct dxdiff_hints hints)
{
    struct error error;
    struct dxdiff diff;
    if (!fuzz_check_result(dxdiff_open(bytes, &diff, &error), &error) ||
        diff.new_size > MAX_NEW_SIZE)
        return;
    uint8_t *new = fuzz_allocate(diff.new_size);
    if (fuzz_check_result(dxdiff_apply(&diff, old, hints, new, &error), &error))
        dex_write_checksums(new, diff.new_size, (uint8_t[DEX_SIGNATURE_SIZE]){});
}

static struct span compress_gzip(struct span bytes)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(0);
    size_t bound = libdeflate_gzip_compress_bound(compressor, bytes.size);
    uint8_t *compressed = fuzz_allocate(bound);
    size_t size = libdeflate_gzip_compress(compressor, bytes.data, bytes.size, compressed, bound);
    libdeflate_free_compressor(compressor);
    return (struct span){compressed, size};
}

static void apply_bsdiff(struct span old, struct span bytes, struct cursor *streams)
{
    struct error error;
    struct bsdiff diff;
    if (!fuzz_check_result(bsdiff_open(bytes, &diff, &error), &error) ||
        diff.new_size > MAX_NEW_SIZE)
        return;
    for (size_t i = 0; streams && i < BSDIFF_STREAMS; i++)
        diff.compressed[i] = compress_gzip(fuzz_read_part(streams));
    fuzz_check_result(bsdiff_apply(&diff, old, fuzz_allocate((size_t)diff.new_size), &error),
                      &error);
}

void fuzz_run_input(struct span input)
{
    struct cursor parts = cursor_at(input, 0);
    uint8_t kind = fuzz_read_selector(&parts);
    struct span old = fuzz_copy_part(&parts), diff = fuzz_copy_part(&parts);
    if (kind == 'b' || kind == 's')
        apply_bsdiff(old, diff, kind == 's' ? &parts : nullptr);
    else
        apply_dxdiff(old, diff, (struct dxdiff_hints){kind & 1, kind & 2});
}
