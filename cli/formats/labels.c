#include "cli/formats/labels.h"

#include <stdlib.h>
#include <string.h>

#include "cli/support/report.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

bool labels_read(const char *path, labels *l) {
    *l = (labels){0};
    if (!read_file(path, &l->file))
        return false;
    if (strlen(l->file.data) != l->file.size)
        return fail("%s: is UTF-16 or binary; save the labels as UTF-8 text", path);
    char *line = l->file.data;
    if (starts_with(l->file, BYTE_ORDER_MARK))
        line += strlen(BYTE_ORDER_MARK);
    while (*line) {
        char *end = line + strcspn(line, "\r\n");
        char *next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
        while (end > line && (end[-1] == ' ' || end[-1] == '\t'))
            end--;
        *end = '\0';
        l->names = grow(l->names, l->count, sizeof *l->names);
        l->names[l->count++] = line;
        line = next;
    }
    /* A blank line elsewhere is a class without a name. */
    while (l->count > 0 && !*l->names[l->count - 1])
        l->count--;
    return l->count > 0 || fail("%s: holds no labels", path);
}

void labels_free(labels *l) {
    free(l->names);
    free(l->file.data);
}
