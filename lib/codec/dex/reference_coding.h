/* The coding of a reference whose item is not predicted. A head byte gives the mode and the high
 * part of a number, and 0 to 4 tail bytes give the remainder. */
#pragma once

#include "codec/dex/normalized_item.h"

/* What the number is. */
enum reference_mode {
    MODE_PREDICTION_DELTA, /* the zigzag difference from the predicted item */
    MODE_LAST_DELTA,       /* the zigzag difference from last_item */
    MODE_ADDED,            /* the zigzag difference of its rank among added items from next_rank */
    MODE_RECENT,           /* an index into `recent` */
    MODE_ABSOLUTE,         /* the item plus 1 */
    MODE_COUNT,
};

/* A mode's heads are `direct_count` numbers without a tail, then `page_count` pages of 256 numbers
 * with one tail byte, then one head with two tail bytes, and one with four. */
static const struct mode_format {
    uint8_t direct_count, page_count;
} mode_formats[MODE_COUNT] = {
    [MODE_PREDICTION_DELTA] = {32, 4}, [MODE_LAST_DELTA] = {48, 16}, [MODE_ADDED] = {24, 8},
    [MODE_RECENT] = {64, 1},           [MODE_ABSOLUTE] = {1, 32},
};

static inline unsigned get_head_count(enum reference_mode mode)
{
    return mode_formats[mode].direct_count + mode_formats[mode].page_count + 2U;
}

constexpr uint32_t RECENT_COUNT = 256;

/* The coding context of one section's references to one target section. Initialize with {}. */
struct reference_history {
    uint32_t last_item;            /* of the last reference that was not NO_ITEM */
    uint32_t next_rank;            /* one past the last rank coded in MODE_ADDED */
    uint32_t recent[RECENT_COUNT]; /* a move-to-front list of the coded items */
};

/* `index` is the item's index in `recent` if it was coded in MODE_RECENT, else RECENT_COUNT. */
static inline void history_move_to_front(struct reference_history *history, uint32_t item,
                                         uint32_t index)
{
    memmove(history->recent + 1, history->recent,
            min_size(index, RECENT_COUNT - 1) * sizeof *history->recent);
    history->recent[0] = item;
}

/* Whether the section codes only its wrong predictions. In the others too many are wrong. */
static inline bool has_implicit_predictions(enum dex_section section)
{
    return section > DEX_STRING_DATA;
}

static inline bool is_prediction_implicit(enum dex_section section,
                                          const struct item_reference *prediction)
{
    return prediction && has_implicit_predictions(section) && prediction->target != LINE_NUMBERS;
}
