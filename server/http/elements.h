/* A tensor's shape and elements, from the text of JSON arrays that json_array_text() gave. */
#ifndef TARN_SERVER_HTTP_ELEMENTS_H
#define TARN_SERVER_HTTP_ELEMENTS_H

#include "server/core/tensors/binary.h"

bool shape_from_json(tarn_string text, dim_list *shape, problem *why);

/* `text` is a flat array, or arrays nested exactly as the shape says. */
bool tensor_from_json(const tensor_form *form, tarn_string text, problem *why);

#endif
