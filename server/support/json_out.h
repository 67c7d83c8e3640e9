/* Text that may hold any bytes, on its way into JSON. */
#ifndef TARN_SERVER_SUPPORT_JSON_OUT_H
#define TARN_SERVER_SUPPORT_JSON_OUT_H

#include <jansson.h>

#include "server/support/buffer.h"

bool is_utf8(const char *text);

/* A name or a message. If it is not UTF-8, what is not ASCII becomes '?'. */
json_t *json_message(const char *text);

/* Writes the value, and takes over the reference. NULL stands for a want of memory. */
void buffer_add_json(buffer *b, json_t *value);

/* Appends, and takes over the reference. On failure it frees the list, and gives NULL. */
json_t *json_appended(json_t *list, json_t *item);

#endif
