/* Growing bytes. A failure sticks, so a writer checks once, at its end. */
#ifndef TARN_SERVER_SUPPORT_BUFFER_H
#define TARN_SERVER_SUPPORT_BUFFER_H

#include "server/support/budget.h"

/* Starts zeroed, but for the last two fields if they are wanted. */
typedef struct buffer {
    char *data;
    size_t size, capacity, charged;
    problem failure;
    size_t limit;     /* 0 for none */
    account *account; /* pays for what is written, not for the room that is spare */
} buffer;

/* Allocates for a size that is promised, which is then paid for as it comes. */
void buffer_expect(buffer *b, size_t size);

/* Makes room for `extra` more bytes. */
bool buffer_reserve(buffer *b, size_t extra);

void buffer_add(buffer *b, const void *bytes, size_t size);
void buffer_add_text(buffer *b, const char *text);

/* For numbers and fixed words: at most 255 bytes. */
__attribute__((format(printf, 2, 3))) void buffer_format(buffer *b, const char *pattern, ...);

/* False, with the reason, if it has failed. `what` is its name in a sentence: "the body". */
bool buffer_is_sound(const buffer *b, const char *what, problem *why);

/* Frees the bytes and forgets a failure. The limit and the account stay. */
void buffer_clear(buffer *b);

#endif
