/* Allocation that cannot fail: out of memory ends the program with a message and status 1. */
#ifndef TARN_CLI_SUPPORT_ALLOC_H
#define TARN_CLI_SUPPORT_ALLOC_H

#include <stdarg.h>
#include <stddef.h>

#define PRINTF_LIKE(at) __attribute__((format(printf, (at), (at) + 1)))
#define NEVER_NULL __attribute__((returns_nonnull))

/* Zeroed memory for `count` items. */
NEVER_NULL void *allocate(size_t count, size_t size);

/* Makes room for item number `count` in an array that only this function has sized. */
NEVER_NULL void *grow(void *items, size_t count, size_t size);

/* Formats into a new string. */
NEVER_NULL PRINTF_LIKE(1) char *format(const char *pattern, ...);
NEVER_NULL char *format_list(const char *pattern, va_list arguments);

/* Adds to a string from format(), or starts one if *text is NULL. */
PRINTF_LIKE(2) void append(char **text, const char *pattern, ...);

#endif
