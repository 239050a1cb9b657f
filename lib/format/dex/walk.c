#include "format/dex/walk_inline.h"

bool dex_walk(enum dex_section section, struct cursor *cursor, dex_visitor visit, void *context)
{
    struct walk walk = {*cursor, visit, context};
    walk_item(&walk, section);
    *cursor = walk.cursor;
    return !cursor->failed;
}
