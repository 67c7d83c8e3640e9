/* Tensors as both transports carry them: little-endian, and each string after its 4-byte length. */
#ifndef TARN_SERVER_CORE_TENSORS_BINARY_H
#define TARN_SERVER_CORE_TENSORS_BINARY_H

#include "server/core/tensors/signature.h"
#include "server/support/buffer.h"

/* What a request says of an input. Nothing is allocated until the data bears `count` out. */
typedef struct tensor_form {
    const datatype *type;
    dim_list outer, inner; /* the client's shape, and the model's */
    size_t count;
    account *account;
    tarn_value **tensor; /* where it goes */
} tensor_form;

/* Makes the tensor with a copy of `elements`, or zeros for NULL. */
bool tensor_make(const tensor_form *form, const void *elements, problem *why);

bool tensor_from_bytes(const tensor_form *form, const char *bytes, size_t size, problem *why);

size_t binary_size(const tarn_value *tensor);
void binary_write(const tarn_value *tensor, buffer *out);

/* What a tensor takes in memory. */
size_t memory_size(const tarn_value *tensor);

#endif
