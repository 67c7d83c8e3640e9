#include "server/http/json_in.h"

#include <ctype.h>
#include <string.h>

enum { LONG_INTEGER_DIGITS = 19, INPUT_DEPTH = 3, BYTES_OF_A_VALUE = 256 };

static bool in_word(char c) {
    return isalnum((unsigned char)c) || c == '-' || c == '+' || c == '.';
}

tarn_string json_token(tarn_string *rest) {
    const char *start = rest->data, *end = start + rest->size;
    while (start < end && (*start == ' ' || *start == '\n' || *start == '\r' || *start == '\t'))
        start++;
    const char *at = start + (start < end);
    if (start < end && *start == '"') {
        while (at < end && *at != '"')
            at += *at == '\\' && at + 1 < end ? 2 : 1;
        at += at < end;
    } else if (start < end && in_word(*start)) {
        while (at < end && in_word(*at))
            at++;
    }
    *rest = (tarn_string){at, (size_t)(end - at)};
    return (tarn_string){start, (size_t)(at - start)};
}

bool token_is(tarn_string token, const char *text) {
    return token.size == strlen(text) && memcmp(token.data, text, token.size) == 0;
}

bool token_is_integer(tarn_string token) {
    size_t sign = token.size && *token.data == '-', end = sign;
    while (end < token.size && isdigit((unsigned char)token.data[end]))
        end++;
    return end == token.size && end > sign;
}

bool token_is_not_finite(tarn_string token) {
    return token_is(token, "NaN") || token_is(token, "Infinity") || token_is(token, "-Infinity");
}

/* After its '['. It stops early where the nesting passes the limit. */
static void skip_array(tarn_string *rest, int *depth) {
    for (int outer = (*depth)++; rest->size && *depth > outer && *depth <= MAX_JSON_DEPTH;) {
        tarn_string token = json_token(rest);
        char c = token.size ? *token.data : 0;
        *depth += (c == '[' || c == '{') - (c == ']' || c == '}');
    }
}

/* An input's array becomes [start, size], which say where its text lies. */
static bool write_outline(tarn_string text, buffer *outline, size_t *values, problem *why) {
    int depth = 0;
    tarn_string rest = text;
    for (tarn_string token; (token = json_token(&rest)).size;) {
        char c = *token.data;
        *values += c == '[' || c == '{' || c == '"' || in_word(c);
        if (c == '[' && depth == INPUT_DEPTH) {
            skip_array(&rest, &depth);
            buffer_format(outline, "[%td,%td]", token.data - text.data, rest.data - token.data);
        } else {
            depth += (c == '[' || c == '{') - (depth > 0 && (c == ']' || c == '}'));
            bool needs_quotes = token_is_not_finite(token) ||
                                (token.size >= LONG_INTEGER_DIGITS && token_is_integer(token));
            buffer_add(outline, "\"", needs_quotes);
            buffer_add(outline, token.data, token.size);
            buffer_add(outline, needs_quotes ? "\"" : " ", in_word(c));
        }
        if (depth > MAX_JSON_DEPTH)
            return invalid(why, "the JSON is nested more than %d deep", MAX_JSON_DEPTH);
        if (*values > MAX_JSON_VALUES)
            return refuse(why, FAULT_TOO_LARGE,
                          "the JSON has over %d values beside the tensors' data", MAX_JSON_VALUES);
    }
    return buffer_is_sound(outline, "the JSON", why);
}

json_t *json_parse_outline(tarn_string text, account *payer, problem *why) {
    buffer outline = {.account = payer};
    size_t values = 0;
    json_t *root = NULL;
    /* Jansson holds a string up to three times while it reads it. */
    if ((!text.size || write_outline(text, &outline, &values, why)) &&
        account_take(payer, values * BYTES_OF_A_VALUE + 3 * outline.size, why)) {
        json_error_t error;
        root = json_loadb(outline.size ? outline.data : "", outline.size,
                          JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &error);
        if (!json_is_object(root)) {
            problem_set(why, FAULT_INVALID, "invalid JSON: %s",
                        root ? "expected an object" : error.text);
            json_decref(root);
            root = NULL;
        }
    }
    buffer_clear(&outline);
    return root;
}

tarn_string json_array_text(const json_t *member, tarn_string text) {
    if (!json_is_array(member))
        return (tarn_string){0};
    return (tarn_string){text.data + json_integer_value(json_array_get(member, 0)),
                         (size_t)json_integer_value(json_array_get(member, 1))};
}

const char *json_plain_string(const json_t *value) {
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}
