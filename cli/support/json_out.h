/* JSON output, on Jansson. */
#ifndef TARN_CLI_SUPPORT_JSON_OUT_H
#define TARN_CLI_SUPPORT_JSON_OUT_H

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

/* Makes Jansson allocate as the rest of the program does, so that building a value cannot fail. */
void json_setup(void);

/* A string from any bytes; invalid UTF-8 is spelled \xNN. */
json_t *json_text(const char *text);
json_t *json_bytes(const char *text, size_t size);

json_t *json_dims(const int64_t *dims, size_t rank);

/* Writes `root` as printable ASCII and frees it. */
void json_print(FILE *stream, json_t *root);

#endif
