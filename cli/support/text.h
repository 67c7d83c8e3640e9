/* UTF-8, and showing text that may hold any bytes. */
#ifndef TARN_CLI_SUPPORT_TEXT_H
#define TARN_CLI_SUPPORT_TEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "cli/support/alloc.h"

/* Decodes one character. Returns its length in bytes, or 0 if it is not valid UTF-8. */
size_t utf8_decode(const char *text, size_t size, uint32_t *code);

/* Returns the bytes written, at most 4, or 0 if `code` is not a character. */
size_t utf8_encode(uint32_t code, char *text);

/* Whether a character could steer a terminal, reorder a line, or break an XML file. */
bool is_control(uint32_t code);

/* A new string in which the bytes of invalid UTF-8 are spelled \xNN. */
char *valid_text(const char *text);

/* The same for `*size` bytes, which may hold NUL. It sets `*size` to the result's. */
char *valid_bytes(const char *text, size_t *size);

/* The same for `size` bytes, with control characters spelled out as well. */
char *printable_text(const char *text, size_t size);

/* Writes one printable line. Everything that shows a name to people goes through here. */
PRINTF_LIKE(2) void print_line(FILE *stream, const char *pattern, ...);

/* Such as "11.7 M" + `unit`, or "12 " + `unit`. The caller frees it. */
char *amount_text(double amount, const char *unit);

/* "s" unless `count` is 1. */
const char *plural(size_t count);

#endif
