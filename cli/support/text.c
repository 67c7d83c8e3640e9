#include "cli/support/text.h"

#include <stdlib.h>
#include <string.h>

static bool is_character(uint32_t code) {
    return code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF);
}

static size_t encoded_length(uint32_t code) {
    return code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
}

size_t utf8_decode(const char *text, size_t size, uint32_t *code) {
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t length = bytes[0] >= 0xF0 ? 4 : bytes[0] >= 0xE0 ? 3 : 2;
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8 || length > size)
        return 0;
    *code &= 0x7FU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3F);
    }
    return is_character(*code) && encoded_length(*code) == length ? length : 0;
}

size_t utf8_encode(uint32_t code, char *text) {
    static const unsigned char lead[] = {0, 0, 0xC0, 0xE0, 0xF0};
    if (!is_character(code))
        return 0;
    size_t length = encoded_length(code);
    for (size_t i = length - 1; i > 0; i--, code >>= 6)
        text[i] = (char)(0x80 | (code & 0x3F));
    text[0] = (char)(lead[length] | code);
    return length;
}

bool is_control(uint32_t code) {
    return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x2069) || code == 0xFFFE || code == 0xFFFF;
}

static char *escape(const char *text, size_t size, bool keep_controls, size_t *result_size) {
    char *result = allocate(size + 1, 4);
    char *end = result;
    for (size_t at = 0; at < size;) {
        uint32_t code;
        size_t length = utf8_decode(text + at, size - at, &code);
        if (length && (keep_controls || !is_control(code))) {
            end = mempcpy(end, text + at, length);
            at += length;
        } else {
            end += snprintf(end, 5, "\\x%02x", (unsigned char)text[at++]);
        }
    }
    *result_size = (size_t)(end - result);
    return result;
}

char *valid_text(const char *text) {
    return valid_bytes(text, &(size_t){strlen(text)});
}

char *valid_bytes(const char *text, size_t *size) {
    return escape(text, *size, true, size);
}

char *printable_text(const char *text, size_t size) {
    return escape(text, size, false, &size);
}

void print_line(FILE *stream, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    char *raw = format_list(pattern, arguments);
    va_end(arguments);
    char *line = printable_text(raw, strlen(raw));
    fprintf(stream, "%s\n", line);
    free(line);
    free(raw);
}

const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}

char *amount_text(double amount, const char *unit) {
    const char *prefix = " kMGTPE";
    for (; amount >= 999.95 && prefix[1]; prefix++)
        amount /= 1000;
    return *prefix == ' ' ? format("%.0f%s%s", amount, *unit ? " " : "", unit)
                          : format("%.1f %c%s", amount, *prefix, unit);
}
