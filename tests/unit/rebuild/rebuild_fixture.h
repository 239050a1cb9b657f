/* An old and a fixed APK, a patch between them, and temporary files for its outputs. */
#pragma once

#include "codec_fixture.h"
#include "pack/encode/encode.h"

/* The patch's outputs, in order. The last is for the split "feature". */
enum { OUT_DEX, OUT_RESOURCES, OUT_ARM64, OUT_X86, OUT_FEATURE, OUTPUT_COUNT };

struct built_apk {
    struct buffer bytes;
    struct apk apk;
};

enum build_variant {
    BUILD_OLD,
    BUILD_FIXED,
    BUILD_REPACKED, /* BUILD_OLD re-signed, reordered and with the other compression */
    BUILD_ALTERED,  /* BUILD_OLD with one byte of its dex changed */
    BUILD_COUNT,
};

struct rebuild_fixture {
    struct built_apk builds[BUILD_COUNT];
    struct apk installed[2];
    struct buffer recipe, payload;
    Patchd__Output outputs[OUTPUT_COUNT], *output_list[OUTPUT_COUNT];
    Patchd__Patch patch;
    struct rebuild_input input; /* for the old build with its split */
    int files[OUTPUT_COUNT];
};

/* cmocka setup and teardown; the state is a struct rebuild_fixture. */
int rebuild_fixture_set_up(void **state);
int rebuild_fixture_tear_down(void **state);

void rebuild_fixture_encode(const struct rebuild_fixture *fixture, struct buffer *recipe,
                            struct buffer *payload);
struct buffer rebuild_fixture_read_output(const struct rebuild_fixture *fixture, size_t output);
