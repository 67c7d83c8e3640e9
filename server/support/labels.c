#include "server/support/labels.h"

#include <stdlib.h>
#include <string.h>

#include "server/support/files.h"

bool labels_parse(char *text, size_t size, labels *l, problem *why) {
    *l = (labels){text};
    buffer names = {0};
    char *line = (char *)text_start(text, size, why);
    if (!line)
        return false;
    while (*line) {
        char *end = line + strcspn(line, "\r\n");
        char *next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
        while (end > line && (end[-1] == ' ' || end[-1] == '\t'))
            end--;
        *end = '\0';
        buffer_add(&names, &line, sizeof line);
        /* A blank line before the last name is a class without one. */
        if (*line)
            l->count = names.size / sizeof line;
        line = next;
    }
    l->names = (const char **)names.data;
    return buffer_is_sound(&names, "it", why) && (l->count > 0 || invalid(why, "holds no labels"));
}

void labels_free(labels *l) {
    free(l->names);
    free(l->text);
}
