/* Decodes one TinkerEntry (a dex file, a library or a large resource) from the base APK and a
 * Tinker patch. */
#pragma once

#include "codec/block.h"
#include "codec/tinker/bsdiff.h"
#include "codec/tinker/dxdiff.h"
#include "rebuild/input.h"
#include "tinker.pb-c.h"

#define DEX_IN_JAR "classes.dex"

struct tinker_inputs {
    const struct rebuild_input *rebuild_input;
    const struct zip *base;
    struct zip patch;
};

struct tinker_decoder {
    const struct tinker_inputs *inputs;
    const Patchd__TinkerEntry *recipe;
    size_t result_size;
    uint64_t source_memory; /* estimated peak of loading and applying, excluding `diff` */
    struct block diff, old;
    union {
        struct dxdiff dxdiff;
        struct bsdiff bsdiff;
    };
};

/* Returns the size of the entry recipe->source, or 0 if it is absent or too large. */
size_t tinker_get_source_size(const struct tinker_inputs *inputs,
                              const Patchd__TinkerEntry *recipe);

/* Call open, load and apply in that order, and then close, also after a failure. A dex file from a
 * diff still lacks its signature and checksum; see dex_write_checksums. */
[[nodiscard]] bool tinker_decoder_open(const struct tinker_inputs *inputs,
                                       const Patchd__TinkerEntry *recipe,
                                       struct tinker_decoder *decoder, struct error *error);
[[nodiscard]] bool tinker_decoder_load(struct tinker_decoder *decoder, struct error *error);
[[nodiscard]] bool tinker_decoder_apply(const struct tinker_decoder *decoder, uint8_t *result,
                                        struct error *error);
void tinker_decoder_close(struct tinker_decoder *decoder);

/* Runs a decoder from open to close. The caller frees `result`, also on failure. */
[[nodiscard]] bool tinker_decode_entry(const struct tinker_inputs *inputs,
                                       const Patchd__TinkerEntry *recipe, struct block *result,
                                       struct error *error);
/* Extracts DEX_IN_JAR from the zip `jar`. The caller frees `result`, also on failure. */
[[nodiscard]] bool tinker_extract_nested_dex(struct span jar, struct block *result,
                                             struct error *error);
