#include "cli/support/alloc.h"

#include <stdio.h>
#include <stdlib.h>

static void *checked(void *memory) {
    if (!memory) {
        fputs("tarn: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memory;
}

void *allocate(size_t count, size_t size) {
    return checked(count && size ? calloc(count, size) : calloc(1, 1));
}

void *grow(void *items, size_t count, size_t size) {
    /* The capacity is the next power of two, so nobody has to store it. */
    if (count & (count - 1))
        return checked(items);
    return checked(reallocarray(items, count ? 2 * count : 1, size));
}

char *format_list(const char *pattern, va_list arguments) {
    char *text;
    return checked(vasprintf(&text, pattern, arguments) < 0 ? NULL : text);
}

char *format(const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    char *text = format_list(pattern, arguments);
    va_end(arguments);
    return text;
}

void append(char **text, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    char *tail = format_list(pattern, arguments);
    va_end(arguments);
    char *whole = format("%s%s", *text ? *text : "", tail);
    free(tail);
    free(*text);
    *text = whole;
}
