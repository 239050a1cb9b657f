/* The streams of a dex delta and the codes in them, shared by the encoder and the decoder.
 * docs/formats/dex-codec.md specifies the format. */
#pragma once

#include "codec/bytes/bytes.h"
#include "codec/dex/code_bytes.h"
#include "codec/dex/dex_delta.h"
#include "format/dex/dex.h"

constexpr uint32_t NO_ITEM = UINT32_MAX;

/* Sections numbered below this are rebuilt item by item. */
constexpr uint32_t ITEM_SECTIONS = DEX_HIDDEN_API;
/* A pseudo-section: a debug item's first line is coded as a reference to it. */
constexpr uint32_t LINE_NUMBERS = ITEM_SECTIONS;
constexpr uint32_t TARGET_COUNT = LINE_NUMBERS + 1;

/* Keeps the item numbers of all old files, and rewrite_get_max_size, within 32 bits. */
constexpr uint32_t MAX_FILE_SIZE = 512 * 1024 * 1024;
constexpr uint32_t MAX_CONTAINER_DEX_COUNT = 64; /* in a version 041 container */
/* Limits the old items, other than strings, that a seek may select. */
constexpr uint32_t MAX_COPY_SOURCE_SIZE = 16 * 1024;

enum file_flag {
    FILE_SEPARATE_CODE = 1 << 0,    /* code has its own streams, so it can be decoded in parallel */
    FILE_SEPARATE_GROUPS = 1 << 1,  /* so has every other section group */
    FILE_STRINGS_IN_ORDER = 1 << 2, /* string id k points to string k in every file */
};

enum layout_flag {
    LAYOUT_HEADER_DERIVED = 1 << 0,
    LAYOUT_MAP_DERIVED = 1 << 1,
    LAYOUT_CHECKSUM_DERIVED = 1 << 2,
    LAYOUT_SIGNATURE_DERIVED = 1 << 3,
    LAYOUT_REORDERED = 1 << 4,
    LAYOUT_HIDDEN_API = 1 << 5,
};

enum section_flag {
    SECTION_MOVES = 1 << 0,
    SECTION_EDITS = 1 << 1,
    SECTION_REDIRECTS = 1 << 2,
    SECTION_ORDER_SHIFT = 3, /* this bit and the higher ones hold an enum order */
};

/* The order of the old items, to which the positions in moves refer. */
enum order {
    ORDER_OLD,
    ORDER_SORTED, /* a table by its renumbered keys; data by the first item that refers to it */
    ORDER_BY_USE, /* data by the first reference to it */
    ORDER_COUNT,
};

enum move { MOVE_INSERT_ONE, MOVE_INSERT, MOVE_JUMP, MOVE_SWAP, MOVE_COUNT };
enum step { STEP_END, STEP_CHANGE, STEP_INSERT, STEP_SEEK, STEP_COUNT };

/* The streams that each group of sections has. */
enum stream_role {
    ROLE_GAPS,
    ROLE_STEPS,
    ROLE_ARGUMENTS,
    ROLE_LITERALS,
    ROLE_HEADS,
    ROLE_TAILS,
    ROLE_MISSES,
    ROLE_CHANGES,
    ROLE_COUNT,
};

enum section_group {
    GROUP_STRINGS,
    GROUP_CODE,
    GROUP_IDS,
    GROUP_CLASSES,
    GROUP_DEBUG_INFO,
    GROUP_VALUES,
    GROUP_COUNT,
};

enum stream {
    STREAM_LAYOUT,
    STREAM_MOVES,
    STREAM_MOVE_ARGUMENTS,
    STREAM_REDIRECTS,
    STREAM_SUBSETS,
    STREAM_SIGNATURES,
    STREAM_GROUPS,
    STREAM_CODE_REGISTERS = STREAM_GROUPS + (int)GROUP_COUNT * ROLE_COUNT,
    STREAM_CODE_BRANCHES,
    STREAM_CODE_HEADERS,
    STREAM_CODE_OTHER,
    STREAM_RESIDUAL,
    STREAM_END = STREAM_RESIDUAL + BYTES_STREAM_COUNT,
};

static_assert(STREAM_END <= DEX_DELTA_STREAMS);

/* Items refer only to sections earlier in this list, so sections are written in this order. */
static const uint8_t dependency_order[ITEM_SECTIONS] = {
    DEX_STRING_DATA,
    DEX_STRING_IDS,
    DEX_TYPE_IDS,
    DEX_TYPE_LISTS,
    DEX_PROTO_IDS,
    DEX_FIELD_IDS,
    DEX_METHOD_IDS,
    DEX_METHOD_HANDLES,
    DEX_ENCODED_ARRAYS,
    DEX_CALL_SITE_IDS,
    DEX_ANNOTATIONS,
    DEX_ANNOTATION_SETS,
    DEX_ANNOTATION_SET_LISTS,
    DEX_DIRECTORIES,
    DEX_DEBUG_INFO,
    DEX_CODE,
    DEX_CLASS_DATA,
    DEX_CLASS_DEFS,
};

/* Returns the first of the ROLE_COUNT streams that hold a section's edits. */
static inline size_t get_first_stream(enum dex_section section, unsigned file_flags)
{
    static const uint8_t groups[ITEM_SECTIONS] = {
        [DEX_STRING_DATA] = GROUP_STRINGS,   [DEX_STRING_IDS... DEX_METHOD_HANDLES] = GROUP_IDS,
        [DEX_TYPE_LISTS] = GROUP_IDS,        [DEX_CLASS_DEFS] = GROUP_CLASSES,
        [DEX_CLASS_DATA] = GROUP_CLASSES,    [DEX_CODE] = GROUP_CODE,
        [DEX_DEBUG_INFO] = GROUP_DEBUG_INFO, [DEX_ENCODED_ARRAYS... DEX_ANNOTATIONS] = GROUP_VALUES,
    };
    bool is_separate =
        file_flags & (section == DEX_CODE ? FILE_SEPARATE_CODE : FILE_SEPARATE_GROUPS);
    return STREAM_GROUPS + (is_separate ? groups[section] * (size_t)ROLE_COUNT : 0);
}

/* Returns the stream for a literal byte of code. `byte_class` must not be BYTE_ZERO. */
static inline size_t get_code_stream(enum code_byte byte_class, unsigned file_flags)
{
    if (byte_class == BYTE_OPCODE || !(file_flags & FILE_SEPARATE_GROUPS))
        return get_first_stream(DEX_CODE, file_flags) + ROLE_LITERALS;
    if (byte_class == BYTE_BRANCH)
        return STREAM_CODE_BRANCHES;
    if (byte_class == BYTE_HEADER)
        return STREAM_CODE_HEADERS;
    return byte_class == BYTE_OTHER ? STREAM_CODE_OTHER : STREAM_CODE_REGISTERS;
}

/* Whether a section's items consist only of references, and so need no edit steps. */
static inline bool has_only_references(enum dex_section section)
{
    return section < DEX_METHOD_HANDLES;
}

static inline uint32_t encode_zigzag(uint32_t difference)
{
    return difference << 1 ^ -(difference >> 31);
}

static inline uint32_t decode_zigzag(uint32_t code)
{
    return code >> 1 ^ -(code & 1);
}

/* Differences wrap around at 32 bits. */
static inline uint32_t read_difference(struct cursor *stream)
{
    return decode_zigzag((uint32_t)cursor_uleb(stream));
}

static inline void write_difference(struct buffer *stream, uint32_t difference)
{
    buffer_uleb(stream, encode_zigzag(difference));
}

/* A sparse list holds up to 32 numbers: a bit mask of the nonzero ones, then their values. */
static inline void read_sparse_list(struct cursor *stream, uint32_t *numbers, size_t count)
{
    uint64_t mask = cursor_uleb(stream);
    for (size_t i = 0; i < count; i++)
        numbers[i] = mask >> i & 1 ? (uint32_t)cursor_uleb(stream) : 0;
}

static inline void write_sparse_list(struct buffer *stream, const uint32_t *numbers, size_t count)
{
    uint64_t mask = 0;
    for (size_t i = 0; i < count; i++)
        mask |= (uint64_t)(numbers[i] != 0) << i;
    buffer_uleb(stream, mask);
    for (size_t i = 0; i < count; i++)
        if (numbers[i])
            buffer_uleb(stream, numbers[i]);
}

#define FAIL_DELTA(error) FAIL(error, ERROR_MALFORMED, "the dex delta does not fit its old files")
