/* Growing bytes. A failure sticks, so a writer checks once, at its end. */
#ifndef TARN_SERVER_BUFFER_H
#define TARN_SERVER_BUFFER_H

#include <stdbool.h>
#include <stddef.h>

/* Starts zeroed. `data` is the owner's to free. */
typedef struct buffer {
    char *data;
    size_t size, capacity;
    size_t limit; /* 0 for none */
    bool failed;
    bool too_large; /* it failed by passing the limit, not for want of memory */
} buffer;

/* Makes room for `extra` more bytes. */
bool buffer_reserve(buffer *b, size_t extra);

void buffer_add(buffer *b, const void *bytes, size_t size);
void buffer_add_text(buffer *b, const char *text);

/* For numbers and fixed words: at most 255 bytes. */
__attribute__((format(printf, 2, 3))) void buffer_format(buffer *b, const char *pattern, ...);

/* Adds a JSON string. False, with nothing added, if the bytes are not UTF-8. */
bool buffer_add_json_string(buffer *b, const char *bytes, size_t size);

/* The same for a name or a message. If it is not UTF-8, what is not ASCII becomes '?'. */
void buffer_add_json_text(buffer *b, const char *text);

bool is_utf8(const char *text);

#endif
