#include "server/core/config/tokens.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool tokens_fail(tokens *t, const char *pattern, ...) {
    char cause[sizeof t->why->message];
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(cause, sizeof cause, pattern, arguments);
    va_end(arguments);
    return invalid(t->why, "%d: %s", t->line, cause);
}

bool tokens_expected(tokens *t, const char *what) {
    if (!tokens_peek(t))
        return tokens_fail(t, "expected %s, but the file ends", what);
    int size = 1;
    while (size < 30 && t->at + size < t->end && !isspace((unsigned char)t->at[size]))
        size++;
    return tokens_fail(t, "expected %s at '%.*s'", what, size, t->at);
}

char tokens_peek(tokens *t) {
    for (bool in_comment = false; t->at < t->end; t->at++) {
        char c = *t->at;
        if (c == '\n' || c == '\r') {
            t->line += c == '\n' || t->at + 1 == t->end || t->at[1] != '\n';
            in_comment = false;
        } else if (c == '#') {
            in_comment = true;
        } else if (!in_comment && !isspace((unsigned char)c)) {
            return c;
        }
    }
    return 0;
}

bool tokens_accept(tokens *t, char c) {
    bool found = tokens_peek(t) == c;
    t->at += found;
    return found;
}

bool tokens_word(tokens *t, char word[WORD_BYTES]) {
    tokens_peek(t);
    size_t size = 0;
    for (; t->at + size < t->end &&
           (isalnum((unsigned char)t->at[size]) || strchr("_-+.", t->at[size]));
         size++) {
        if (size + 1 == WORD_BYTES)
            return false;
        word[size] = t->at[size];
    }
    word[size] = '\0';
    t->at += size;
    return size > 0;
}

/* Up to `most` digits. -1 for none. */
static int read_digits(tokens *t, int base, int most) {
    static const char digits[] = "0123456789abcdef";
    int value = -1;
    for (const char *digit; most-- && t->at < t->end &&
                            (digit = memchr(digits, tolower((unsigned char)*t->at), (size_t)base));
         t->at++)
        value = (value < 0 ? 0 : value * base) + (int)(digit - digits);
    return value;
}

/* After a backslash. -1 if it is no escape. */
static int read_escape(tokens *t) {
    static const char letters[] = "abfnrtv?\\'\"", meanings[] = "\a\b\f\n\r\t\v?\\'\"";
    if (t->at == t->end)
        return -1;
    const char *letter = strchr(letters, *t->at);
    bool is_hex = *t->at == 'x';
    t->at += letter || is_hex;
    return letter   ? meanings[letter - letters]
           : is_hex ? read_digits(t, 16, 2)
                    : read_digits(t, 8, 3);
}

bool tokens_string(tokens *t, buffer *text) {
    char quote = tokens_peek(t);
    if (quote != '"' && quote != '\'')
        return tokens_expected(t, "text in straight quotes");
    for (; quote == '"' || quote == '\''; t->at++, quote = tokens_peek(t)) {
        for (t->at++; t->at == t->end || *t->at != quote;) {
            if (t->at == t->end || *t->at == '\n' || *t->at == '\r')
                return tokens_fail(t, "the quotes are not closed");
            int c = (unsigned char)*t->at++;
            if (c == '\\' && ((c = read_escape(t)) <= 0 || c > 0xFF))
                return tokens_fail(t, "a backslash starts no valid escape");
            buffer_add(text, &(char){(char)c}, 1);
        }
    }
    return buffer_is_sound(text, "the text", t->why);
}
