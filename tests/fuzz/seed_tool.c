/* Prints the seed data that seeds.py cannot generate: the unit tests' synthetic files, and the
 * encoders' streams. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../unit/elf_delta/library.h"
#include "base/file.h"
#include "base/text.h"
#include "codec/codec.h"
#include "harness.h"
#include "synthetic_dex.h"

#define USAGE                                                                                      \
    "usage: seed_tool dex FEATURES FIRST_KEY REVISION | library GROWTH | streams CODEC NEW OLD..."

static unsigned parse_number(const char *text)
{
    return (unsigned)strtoul(text, nullptr, 10);
}

static struct buffer generate_dex(unsigned features, unsigned first_key, unsigned revision)
{
    struct synthetic_dex generated =
        synthetic_dex_generate((struct build){.seed = 1,
                                              .first_key = first_key,
                                              .key_count = 8,
                                              .revision = revision,
                                              .changes_per_mille = revision ? 150 : 0,
                                              .features = features});
    buffer_free(&generated.references);
    return generated.bytes;
}

/* Appends each codec stream as one part. `paths` is the new file, then the old files. */
static bool encode_streams(Patchd__Codec codec, char **paths, struct buffer *output,
                           struct error *error)
{
    struct span new;
    struct codec_input old = {};
    bool ok = file_map(*paths++, &new, error);
    while (ok && *paths && old.count < DEX_DELTA_MAX_BASES)
        ok = file_map(*paths++, &old.files[old.count++], error);
    struct delta delta = {};
    ok = ok && codec_encode(codec, &old, new, &delta, error);
    for (size_t i = FIRST_CODEC_STREAM; i < STREAM_COUNT; i++) {
        buffer_append(output, delta.streams[i].data, delta.streams[i].size);
        buffer_printf(output, PART_SEPARATOR);
    }
    delta_free(&delta);
    return ok;
}

static bool run_command(int count, char **arguments, struct buffer *output, struct error *error)
{
    if (count == 4 && text_equal(*arguments, "dex"))
        *output = generate_dex(parse_number(arguments[1]), parse_number(arguments[2]),
                               parse_number(arguments[3]));
    else if (count == 2 && text_equal(*arguments, "library"))
        *output = make_library(1, parse_number(arguments[1]));
    else if (count >= 4 && text_equal(*arguments, "streams"))
        return encode_streams(parse_number(arguments[1]), arguments + 2, output, error);
    else
        return FAIL(error, ERROR_MALFORMED, USAGE);
    return true;
}

int main(int count, char **arguments)
{
    struct error error;
    struct buffer output = {};
    bool ok = run_command(count - 1, arguments + 1, &output, &error) &&
              buffer_check(&output, &error) &&
              file_write_all(STDOUT_FILENO, buffer_span(&output), "the output", &error);
    buffer_free(&output);
    if (!ok)
        fprintf(stderr, "seed_tool: %s\n", error.message);
    return !ok;
}
