#include "cli/support/table.h"

#include <stdlib.h>
#include <string.h>

#include "cli/support/text.h"

/* A longer cell pushes out its own row only. */
enum { MAX_COLUMN_WIDTH = 60 };

void table_take(table *t, char *text) {
    t->cells = grow(t->cells, t->count, sizeof *t->cells);
    t->cells[t->count++] = printable_text(text, strlen(text));
    free(text);
}

void table_add(table *t, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    table_take(t, format_list(pattern, arguments));
    va_end(arguments);
}

static int characters(const char *text) {
    int count = 0;
    for (; *text; text++)
        count += (*text & 0xC0) != 0x80;
    return count;
}

void table_add_tail(table *t, const char *text, int width) {
    char *shown = printable_text(text, strlen(text));
    const char *tail = shown;
    int length = characters(shown);
    for (int excess = length > width ? length - width + 3 : 0; excess > 0;)
        excess -= (*++tail & 0xC0) != 0x80;
    table_add(t, "%s%s", tail == shown ? "" : "...", tail);
    free(shown);
}

static void print_row(const char *columns, char *const *cells, const int *widths) {
    int spaces = 0; /* held back, so that no line ends in blanks */
    for (size_t i = 0; columns[i]; i++) {
        int slack = widths[i] - characters(cells[i]);
        if (slack < 0)
            slack = 0;
        spaces += 2 + (columns[i] == 'r' ? slack : 0);
        if (*cells[i]) {
            printf("%*s%s", spaces, "", cells[i]);
            spaces = 0;
        }
        spaces += columns[i] == 'l' ? slack : 0;
    }
    putchar('\n');
}

void table_print(table *t) {
    size_t columns = strlen(t->columns);
    int *widths = allocate(columns, sizeof *widths);
    for (size_t i = 0; i < t->count; i++) {
        int width = characters(t->cells[i]);
        if (width > widths[i % columns] && width <= MAX_COLUMN_WIDTH)
            widths[i % columns] = width;
    }
    for (size_t i = 0; i + columns <= t->count; i += columns)
        print_row(t->columns, t->cells + i, widths);
    for (size_t i = 0; i < t->count; i++)
        free(t->cells[i]);
    free(t->cells);
    free(widths);
    *t = (table){.columns = t->columns};
}
