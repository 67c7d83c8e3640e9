#include "json_in.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "buffer.h"

enum { LONG_INTEGER_DIGITS = 19 };

static bool in_word(char c) {
    return isalnum((unsigned char)c) || c == '-' || c == '+' || c == '.';
}

static bool word_is(const char *word, size_t size, const char *text) {
    return size == strlen(text) && memcmp(word, text, size) == 0;
}

static bool needs_quotes(const char *word, size_t size) {
    size_t sign = word[0] == '-', end = sign;
    if (word_is(word, size, "NaN") || word_is(word + sign, size - sign, "Infinity"))
        return true;
    while (end < size && isdigit((unsigned char)word[end]))
        end++;
    return end == size && size - sign >= LONG_INTEGER_DIGITS;
}

/* The end of the string, word or single character at `at`. */
static size_t token_end(const char *text, size_t size, size_t at) {
    size_t end = at + 1;
    if (text[at] == '"') {
        while (end < size && text[end] != '"')
            end += text[end] == '\\' ? 2 : 1;
        return end < size ? end + 1 : size;
    }
    while (in_word(text[at]) && end < size && in_word(text[end]))
        end++;
    return end;
}

/* Checks the limits. `quoted` gets the rewritten text, or stays empty if nothing needs quotes. */
static bool prepare(const char *text, size_t size, buffer *quoted, problem *why) {
    size_t copied = 0, values = 0;
    int depth = 0;
    for (size_t at = 0, end; at < size; at = end) {
        char c = text[at];
        end = token_end(text, size, at);
        bool opens = c == '[' || c == '{';
        depth += opens - (depth > 0 && (c == ']' || c == '}'));
        values += opens || c == '"' || in_word(c);
        if (depth > MAX_JSON_DEPTH)
            return invalid(why, "the JSON is nested more than %d deep", MAX_JSON_DEPTH);
        if (values > MAX_JSON_VALUES)
            return refuse(why, HTTP_TOO_LARGE, "the JSON has over %d values; send binary tensors",
                          MAX_JSON_VALUES);
        if (in_word(c) && needs_quotes(text + at, end - at)) {
            buffer_add(quoted, text + copied, at - copied);
            buffer_add_text(quoted, "\"");
            buffer_add(quoted, text + at, end - at);
            buffer_add_text(quoted, "\"");
            copied = end;
        }
    }
    if (copied)
        buffer_add(quoted, text + copied, size - copied);
    return !quoted->failed || no_memory(why);
}

json_t *json_parse_object(const char *text, size_t size, problem *why) {
    buffer quoted = {0};
    json_t *root = NULL;
    if (prepare(text, size, &quoted, why)) {
        if (quoted.size) {
            text = quoted.data;
            size = quoted.size;
        }
        json_error_t error;
        root = json_loadb(size ? text : "", size, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &error);
        if (!json_is_object(root)) {
            problem_set(why, HTTP_BAD_REQUEST, "invalid JSON: %s",
                        root ? "expected an object" : error.text);
            json_decref(root);
            root = NULL;
        }
    }
    free(quoted.data);
    return root;
}

const char *json_plain_string(const json_t *value) {
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}
