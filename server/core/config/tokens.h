/* The words of protobuf's text format. */
#ifndef TARN_SERVER_CORE_CONFIG_TOKENS_H
#define TARN_SERVER_CORE_CONFIG_TOKENS_H

#include "server/support/buffer.h"

typedef struct tokens {
    const char *at, *end;
    int line;
    problem *why;
} tokens;

/* False. The message starts with the line, as in "12: ...". */
__attribute__((format(printf, 2, 3))) bool tokens_fail(tokens *t, const char *pattern, ...);

/* Says what was expected, and what stands there. */
bool tokens_expected(tokens *t, const char *what);

/* The next character after spaces and comments, or 0 at the end. */
char tokens_peek(tokens *t);

/* Moves past the character if it is next. */
bool tokens_accept(tokens *t, char c);

enum { WORD_BYTES = 64 };

/* A name or a number. False, with nothing taken, if there is none. */
bool tokens_word(tokens *t, char word[WORD_BYTES]);

/* One string in quotes, or several in a row. */
bool tokens_string(tokens *t, buffer *text);

#endif
