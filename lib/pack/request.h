/* The inputs and options of one run of pack. */
#pragma once

#include "base/buffer.h"

struct text_list {
    const char **texts;
    size_t count;
};

/* The output of pack/instant. Both buffers are empty if the patch has no instant part. */
struct instant_part {
    struct buffer dex, plan;
};

struct pack_request {
    const char *base; /* an APK, or a directory of APKs */
    /* One source: a fixed build, a Tinker patch, or any of the three kinds of loose files. */
    const char *fixed;
    const char *tinker;
    struct text_list dexes;
    /* nullptr, or one buffer for each of `dexes`. A non-empty one replaces that file's contents. */
    struct buffer *renamed_dexes;
    struct text_list libraries; /* each ABI=PATH */
    const char *resources;
    struct instant_part instant; /* alone, or beside any source but a Tinker patch */

    const char *resource_mapping, *fixed_resource_mapping; /* paths, or nullptr */
    const char *previous;      /* the path of a bundle whose changes must be kept, or nullptr */
    struct text_list excludes; /* fnmatch patterns of entries that stay as the base has them */
    uint64_t number;
    uint32_t min_sdk, max_sdk; /* 0 for no bound */
    uint32_t rollout_percent;
};
