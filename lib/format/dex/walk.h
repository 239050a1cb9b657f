/* Parses a dex item of any section, to find its end and every index and offset that it contains. */
#pragma once

#include "format/dex/dex.h"

enum dex_form {
    DEX_FORM_U16,
    DEX_FORM_U32,
    DEX_FORM_ULEB,
    DEX_FORM_ULEB_P1,   /* uleb128p1: the value plus 1 */
    DEX_FORM_ULEB_DIFF, /* the difference from the previous member's index */
    DEX_FORM_VALUE,     /* a whole encoded_value, including its header byte */
};

struct dex_reference {
    enum dex_section target;
    enum dex_form form;
    uint32_t value;  /* an index or DEX_NO_INDEX into a table; an offset or 0 into data */
    size_t at, size; /* its byte range, as offsets in the cursor */
};

/* reference->value is not validated against the target section. */
typedef void (*dex_visitor)(void *context, const struct dex_reference *reference);

constexpr int DEX_MAX_VALUE_DEPTH = 64;

/* Advances `cursor` over one item and calls `visit`, unless it is nullptr, for each reference in
 * byte order. Fails the cursor and returns false for a truncated or malformed item; instructions
 * are parsed only if there is a visitor. The header, the map and hidden-API data report no
 * references. */
bool dex_walk(enum dex_section section, struct cursor *cursor, dex_visitor visit, void *context);

/* Skips the padding before an item of this section. */
static inline void dex_align(enum dex_section section, struct cursor *cursor)
{
    cursor_skip(cursor, -cursor->at & (dex_section_formats[section].alignment - 1U));
}
