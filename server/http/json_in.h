/* JSON from clients. Jansson's tree is many times the size of its text, so it gets only the
 * outline: the arrays of a request's inputs stay text, to be read straight into tensors. */
#ifndef TARN_SERVER_HTTP_JSON_IN_H
#define TARN_SERVER_HTTP_JSON_IN_H

#include <jansson.h>

#include "server/support/buffer.h"

enum { MAX_JSON_DEPTH = 32, MAX_JSON_VALUES = 1 << 16 };

/* Parses one object, within the limits above; NULL on failure. What clients send but Jansson
 * cannot hold arrives as strings: NaN, Infinity, -Infinity, and integers of 19 digits or more.
 * `payer` is charged for the tree. */
json_t *json_parse_outline(tarn_string text, account *payer, problem *why);

/* For a member of an object in a list in the root: its text, if it is an array. Else NULL data. */
tarn_string json_array_text(const json_t *member, tarn_string text);

/* The text of a string that holds no NUL; else NULL. */
const char *json_plain_string(const json_t *value);

/* The string, word or single character that is next in `rest`, which moves past it. Empty at the
 * end. */
tarn_string json_token(tarn_string *rest);

bool token_is(tarn_string token, const char *text);

/* Digits, after any minus sign. */
bool token_is_integer(tarn_string token);

/* NaN, Infinity or -Infinity. */
bool token_is_not_finite(tarn_string token);

#endif
