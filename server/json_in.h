/* JSON from clients. */
#ifndef TARN_SERVER_JSON_IN_H
#define TARN_SERVER_JSON_IN_H

#include <jansson.h>

#include "problem.h"

/* The second bounds the memory of the parsed tree, which is many times that of its text. */
enum { MAX_JSON_DEPTH = 32, MAX_JSON_VALUES = 1 << 21 };

/* Parses one object, within the limits above; NULL on failure. What clients send but Jansson
 * cannot hold arrives as strings: NaN, Infinity, -Infinity, and integers of 19 digits or more. */
json_t *json_parse_object(const char *text, size_t size, problem *why);

/* The text of a string that holds no NUL; else NULL. */
const char *json_plain_string(const json_t *value);

#endif
