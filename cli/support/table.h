/* Text in aligned columns. */
#ifndef TARN_CLI_SUPPORT_TABLE_H
#define TARN_CLI_SUPPORT_TABLE_H

#include <stdio.h>

#include "cli/support/alloc.h"

/* Set `columns` to one letter a column, 'l' or 'r' for its alignment, and zero the rest. */
typedef struct table {
    const char *columns;
    char **cells;
    size_t count;
} table;

/* Adds the next cell, row by row. */
PRINTF_LIKE(2) void table_add(table *t, const char *pattern, ...);

/* Adds a cell from an allocated string, and frees that. */
void table_take(table *t, char *text);

/* Adds a cell of at most `width` characters, with "..." in place of a longer one's start. */
void table_add_tail(table *t, const char *text, int width);

/* Prints the rows on stdout, indented, and frees them. */
void table_print(table *t);

#endif
