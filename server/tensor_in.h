/* A tensor's elements, from JSON or from binary data. */
#ifndef TARN_SERVER_TENSOR_IN_H
#define TARN_SERVER_TENSOR_IN_H

#include "datatype.h"
#include "json_in.h"

enum { MAX_TENSOR_RANK = 16 };

/* What a request says of a tensor. Nothing is allocated until the data bears `count` out. */
typedef struct tensor_form {
    const datatype *type;
    size_t rank, count;
    int64_t dims[MAX_TENSOR_RANK];
} tensor_form;

/* `data` is a flat array, or arrays nested exactly as the shape says. */
bool tensor_from_json(const tensor_form *form, const json_t *data, tarn_value **tensor,
                      problem *why);

bool tensor_from_bytes(const tensor_form *form, const char *bytes, size_t size, tarn_value **tensor,
                       problem *why);

#endif
