/* A delta is an array of uncompressed streams, each of which holds one kind of data. The codec
 * defines their contents, and a pool compresses them. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

constexpr int STREAM_COUNT = 64;
constexpr int CONTENTS_STREAM = 0; /* lists the APK entries that the delta reads and produces */
constexpr int FIRST_CODEC_STREAM = 1;

/* Initialize it with {}. */
struct delta {
    struct buffer streams[STREAM_COUNT];
};

struct delta_reader {
    struct cursor streams[STREAM_COUNT];
};

size_t delta_get_size(const struct delta *delta);
/* Fails if an allocation failed in any stream. */
[[nodiscard]] bool delta_check(const struct delta *delta, struct error *error);
void delta_init_reader(const struct delta *delta, struct delta_reader *reader);
/* Resets `delta` to {}. */
void delta_free(struct delta *delta);

/* Fails unless each stream was read exactly to its end. */
[[nodiscard]] bool delta_reader_finish(const struct delta_reader *reader, struct error *error);
