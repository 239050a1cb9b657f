#include "codec/codec.h"

#include "codec/bytes/bytes.h"
#include "codec/elf/elf_delta.h"
#include "codec/resources/resources.h"

static_assert(FIRST_CODEC_STREAM + DEX_DELTA_STREAMS <= STREAM_COUNT, "the dex codec fits");

static bool dispatch_apply(Patchd__Codec codec, const struct codec_input *old,
                           struct cursor *streams, uint8_t *new, size_t new_size,
                           struct error *error)
{
    switch (codec) {
    case PATCHD__CODEC__CODEC_LITERAL: {
        struct span bytes = cursor_take(streams, new_size);
        if (bytes.size)
            memcpy(new, bytes.data, bytes.size);
        return true;
    }
    case PATCHD__CODEC__CODEC_BYTES:
        return bytes_apply(old->files[0], streams, new, new_size, error);
    case PATCHD__CODEC__CODEC_DEX:
        return dex_delta_apply(old->files, old->count, streams, new, new_size, error);
    case PATCHD__CODEC__CODEC_ELF:
        return elf_delta_apply(old->files[0], streams, new, new_size, error);
    case PATCHD__CODEC__CODEC_RESOURCES:
        return resources_apply(old->files[0], streams, new, new_size, error);
    default:
        return FAIL(error, ERROR_UNSUPPORTED, "this release lacks codec %d: update patchd", codec);
    }
}

bool codec_apply(Patchd__Codec codec, const struct codec_input *old, struct delta_reader *delta,
                 uint8_t *new, size_t new_size, struct error *error)
{
    return dispatch_apply(codec, old, delta->streams + FIRST_CODEC_STREAM, new, new_size, error) &&
           delta_reader_finish(delta, error);
}
