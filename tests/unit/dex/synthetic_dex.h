/* Generates dex files with every kind of item. They parse, but are not valid programs. A seed
 * identifies a program, in which each section has one item for each key. Items refer to items with
 * nearby keys. Builds of one program differ in their keys and in a fraction of their items. */
#pragma once

#include "base/buffer.h"
#include "format/dex/walk.h"

enum feature {
    FEATURE_MINIFIED = 1 << 0,     /* names are assigned in order, so adding a key shifts them */
    FEATURE_SHUFFLED = 1 << 1,     /* data items, including strings, are not in key order */
    FEATURE_STRINGS_LATE = 1 << 2, /* string data comes late in the section order */
    FEATURE_HIDDEN_API = 1 << 3,
    FEATURE_UNKNOWN_SECTION = 1 << 4,
    FEATURE_TRAILER = 1 << 5, /* bytes after the dex */
    FEATURE_WRONG_CHECKSUM = 1 << 6,
    FEATURE_WRONG_SIGNATURE = 1 << 7,
    FEATURE_CONTAINER = 1 << 8, /* version 041: two dex files that share their strings */
    FEATURE_END = 1 << 9,
};

struct build {
    uint64_t seed;
    uint32_t first_key, key_count;
    uint32_t revision;
    uint32_t changes_per_mille; /* the rate at which this revision omits keys and alters items */
    unsigned version;           /* 0 for 035 */
    unsigned features;
};

struct synthetic_dex {
    struct buffer bytes;
    struct buffer references; /* every struct dex_reference, in order within each section */
};

struct synthetic_dex synthetic_dex_generate(struct build build);
void synthetic_dex_free(struct synthetic_dex *synthetic);
