#include "codec/codec.h"

#include "codec/bytes/bytes.h"
#include "codec/dex/dex_delta_encode.h"
#include "codec/elf/elf_delta.h"
#include "codec/resources/resources.h"

static bool dispatch_encode(Patchd__Codec codec, const struct codec_input *old, struct span new,
                            struct buffer *streams, struct error *error)
{
    switch (codec) {
    case PATCHD__CODEC__CODEC_LITERAL:
        buffer_append(streams, new.data, new.size);
        return true;
    case PATCHD__CODEC__CODEC_BYTES:
        return bytes_encode(old->files[0], new, streams, error);
    case PATCHD__CODEC__CODEC_DEX:
        return dex_delta_encode(old->files, old->count, new, streams, error);
    case PATCHD__CODEC__CODEC_ELF:
        return elf_delta_encode(old->files[0], new, streams, error);
    case PATCHD__CODEC__CODEC_RESOURCES:
        return resources_encode(old->files[0], new, streams, error);
    default:
        return FAIL(error, ERROR_UNSUPPORTED, "there is no codec %d", codec);
    }
}

bool codec_encode(Patchd__Codec codec, const struct codec_input *old, struct span new,
                  struct delta *delta, struct error *error)
{
    if (dispatch_encode(codec, old, new, delta->streams + FIRST_CODEC_STREAM, error) &&
        delta_check(delta, error))
        return true;
    delta_free(delta);
    return false;
}
