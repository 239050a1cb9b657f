/* Prints aligned columns to stdout. Initialize a table with {}. The last cell of a row does not
 * affect the column widths, so a row with fewer cells can end with a long message. */
#pragma once

#include "base/array.h"

constexpr size_t MAX_COLUMNS = 9;

struct table_row {
    char *cells[MAX_COLUMNS];
    size_t cell_count;
};

struct table {
    ARRAY_OF(struct table_row) rows;
    size_t widths[MAX_COLUMNS];
};

void table_add_row(struct table *table);
/* Appends a cell to the last row, which must have fewer than MAX_COLUMNS cells. */
void table_add_cell(struct table *table, const char *format, ...) PRINTF_LIKE(2, 3);
/* Prints `table` and frees it. */
void table_print(struct table *table);
