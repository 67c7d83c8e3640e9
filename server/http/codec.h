/* An inference request and its response in the form of HTTP: JSON, and then binary tensors. */
#ifndef TARN_SERVER_HTTP_CODEC_H
#define TARN_SERVER_HTTP_CODEC_H

#include "server/core/tensors/inference.h"

/* `body` starts with `json_size` bytes of JSON. The result does not refer to it. */
bool http_decode(tarn_string body, size_t json_size, const signature *s, inference *n,
                 problem *why);

/* *json_size is where the binary tensors start, or 0 if all is JSON. */
bool http_encode(const inference *n, const char *model, int64_t version, buffer *out,
                 size_t *json_size, problem *why);

#endif
