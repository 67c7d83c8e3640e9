/* Class names: UTF-8 text, one a line. */
#ifndef TARN_SERVER_SUPPORT_LABELS_H
#define TARN_SERVER_SUPPORT_LABELS_H

#include "server/support/problem.h"

typedef struct labels {
    char *text;
    const char **names;
    size_t count;
} labels;

/* Takes over `text`, which has a NUL after its `size` bytes. The labels need freeing either way. */
bool labels_parse(char *text, size_t size, labels *l, problem *why);
void labels_free(labels *l);

#endif
