#include "cli/device/table.h"

#include "base/span.h"
#include "cli/print.h"

constexpr size_t COLUMN_GAP = 2;

void table_add_row(struct table *table)
{
    xarray_push(&table->rows, (struct table_row){});
}

void table_add_cell(struct table *table, const char *format, ...)
{
    struct table_row *row = &table->rows.items[table->rows.count - 1];
    size_t column = row->cell_count++;
    if (column)
        table->widths[column - 1] =
            max_size(table->widths[column - 1], strlen(row->cells[column - 1]));
    va_list values;
    va_start(values, format);
    row->cells[column] = vformat_printable(format, values);
    va_end(values);
}

void table_print(struct table *table)
{
    FOR_EACH (row, &table->rows) {
        size_t padding = 0; /* deferred, so that no line has trailing spaces */
        for (size_t column = 0; column < row->cell_count; column++) {
            char *text = row->cells[column];
            if (*text) {
                printf("%*s%s", (int)padding, "", text);
                padding = 0;
            }
            padding += table->widths[column] + COLUMN_GAP - strlen(text);
            free(text);
        }
        putchar('\n');
    }
    array_free(&table->rows);
}
