#include "buffer.h"

#include <jansson.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Above the sizes that glibc caches for each thread. Otherwise every connection would come to hold
 * a freed block for each length of body that it has seen. */
enum { FIRST_CAPACITY = 2048 };

bool buffer_reserve(buffer *b, size_t extra) {
    size_t limit = b->limit ? b->limit : SIZE_MAX / 4;
    if (extra > limit - b->size)
        b->failed = b->too_large = true;
    if (b->failed || extra <= b->capacity - b->size)
        return !b->failed;
    size_t capacity = b->capacity ? 2 * b->capacity : FIRST_CAPACITY;
    if (capacity > limit)
        capacity = limit;
    if (capacity < b->size + extra)
        capacity = b->size + extra;
    char *data = realloc(b->data, capacity);
    b->failed = !data;
    if (data) {
        b->data = data;
        b->capacity = capacity;
    }
    return !b->failed;
}

void buffer_add(buffer *b, const void *bytes, size_t size) {
    if (size == 0 || !buffer_reserve(b, size))
        return;
    memcpy(b->data + b->size, bytes, size);
    b->size += size;
}

void buffer_add_text(buffer *b, const char *text) {
    buffer_add(b, text, strlen(text));
}

void buffer_format(buffer *b, const char *pattern, ...) {
    char text[256];
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(text, sizeof text, pattern, arguments);
    va_end(arguments);
    buffer_add_text(b, text);
}

static int add_piece(const char *piece, size_t size, void *b) {
    buffer_add(b, piece, size);
    return 0;
}

bool buffer_add_json_string(buffer *b, const char *bytes, size_t size) {
    json_t *string = json_stringn(size ? bytes : "", size);
    if (!string)
        return false;
    if (json_dump_callback(string, add_piece, b, JSON_ENCODE_ANY) != 0)
        b->failed = true;
    json_decref(string);
    return true;
}

void buffer_add_json_text(buffer *b, const char *text) {
    if (buffer_add_json_string(b, text, strlen(text)))
        return;
    char *ascii = strdup(text);
    for (char *c = ascii; c && *c; c++)
        if ((unsigned char)*c >= 0x80)
            *c = '?';
    if (!ascii || !buffer_add_json_string(b, ascii, strlen(ascii)))
        b->failed = true;
    free(ascii);
}

bool is_utf8(const char *text) {
    json_t *string = json_string(text);
    bool valid = string != NULL;
    json_decref(string);
    return valid;
}
